// The type of a depth buffer with MSAA. `depth.wgsl` is the alternative.
alias DepthTexture = texture_depth_multisampled_2d;
