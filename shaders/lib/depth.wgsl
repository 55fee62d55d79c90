// The type of a depth buffer without MSAA. `multisampled_depth.wgsl` is the alternative.
alias DepthTexture = texture_depth_2d;
