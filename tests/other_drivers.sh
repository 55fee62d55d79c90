#!/usr/bin/env bash
# Runs the rendering tests on Vulkan drivers other than the system's. A missing driver is an error.
#
#   tests/other_drivers.sh [swiftshader] [mesa] [-- TEST_FILTER...]     (default: both, a short subset)
#
# SwiftShader comes with Chromium. The latest Mesa is installed from conda-forge with micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PATH:$HOME/.cargo/bin
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-/tmp}

drivers=()
while (($#)) && [[ $1 != -- ]]; do
    drivers+=("$1")
    shift
done
((${#drivers[@]})) || drivers=(swiftshader mesa)
filters=("${@:2}")
# Exact comparisons of scattered quads are left out: with MSAA, SwiftShader draws single samples of
# hidden triangles through an occluder, even without culling.
((${#filters[@]})) || filters=(
    doctor::gpu_check_passes
    rendering::culling::every_object
    rendering::culling::culling_changes_no_pixel_of_the_built_in_scene
    rendering::materials::
    rendering::multiview::
    rendering::texture_streaming::streamed_textures
    rendering::vertex_lighting::
    large_scans::streamed_part
    shading::sun_casts
)

exit_with_error() {
    echo "other_drivers: $1" >&2
    exit 1
}

# Prints the path of the loader manifest of driver $1, which is installed first if necessary.
find_manifest() {
    local mesa_directory=$PWD/target/mesa
    case $1 in
    swiftshader) echo /usr/lib/chromium/vk_swiftshader_icd.json ;;
    mesa)
        local manifest
        manifest=$mesa_directory/share/vulkan/icd.d/lvp_icd.$(uname -m).json
        if [[ ! -f $manifest ]]; then
            command -v micromamba >/dev/null || exit_with_error "installing Mesa needs micromamba"
            micromamba create --yes --quiet --prefix "$mesa_directory" --channel conda-forge mesa-lavapipe >&2
        fi
        echo "$manifest"
        ;;
    *) exit_with_error "'$1' is not swiftshader or mesa" ;;
    esac
}

for filter in "${filters[@]}"; do
    test_list=$(cargo test --locked --quiet --test suite -- --list "$filter")
    [[ $test_list == *': test'* ]] || exit_with_error "no test matches '$filter'"
done

for driver in "${drivers[@]}"; do
    manifest=$(find_manifest "$driver")
    [[ -f $manifest ]] || exit_with_error "$manifest does not exist, so $driver is not installed"
    echo "other_drivers: testing $driver"
    # With one manifest and one backend, a driver that fails to load cannot be replaced by another.
    VK_DRIVER_FILES=$manifest VK_ICD_FILENAMES=$manifest WGPU_BACKEND=vulkan \
        cargo test --locked --quiet --test suite -- --include-ignored "${filters[@]}"
done
