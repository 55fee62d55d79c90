//! Advice for files whose format has no loader.

/// Returns how to get a loadable model from a file with the lowercase `extension`.
pub(super) fn get_conversion_hint(extension: &str) -> &'static str {
    match extension {
        "ifc" => "convert it with IfcOpenShell's `IfcConvert model.ifc model.glb`",
        "ifczip" => "unzip it, and run IfcOpenShell's `IfcConvert model.ifc model.glb`",
        "step" | "stp" | "iges" | "igs" | "brep" => "convert it to .glb with FreeCAD or Mayo",
        "fcstd" => "open it in FreeCAD, and export it as .glb",
        "txt" | "csv" => "if it lists points, change its extension to .xyz",
        "e57" | "pcd" | "ptx" => "convert it to .laz with CloudCompare or PDAL",
        "dcm" | "dicom" | "ima" | "nii" | "nrrd" | "nhdr" | "mha" | "mhd" => {
            "it is a volume, which has no surface: segment it in 3D Slicer, and export the \
             segments as .stl or .obj"
        }
        "vtk" | "vtp" | "vtu" | "vti" | "vts" | "vtr" | "vtm" | "vtkhdf" | "pvd" | "pvtu" => {
            "open it in ParaView, apply Extract Surface (or Contour, for a volume), and save the \
             data as .ply"
        }
        "jpg" | "jpeg" | "png" | "webp" | "avif" | "bmp" | "tga" | "tif" | "tiff" | "gif"
        | "exr" => {
            "it is an image: load the model that uses it as a texture, or convert a panorama to \
             Radiance .hdr and set `scene.environment` to it"
        }
        "hdr" => "it is an image: to show it as the sky, set `scene.environment` to it",
        "mtl" => "it contains only materials: load the .obj file that references it",
        "bin" => "if it is a glTF buffer, load the .gltf file that references it",
        "spz" | "sog" | "splat" | "ksplat" => "convert it to .ply with splat-transform",
        "zip" | "7z" | "rar" | "tar" | "gz" | "tgz" | "kmz" => {
            "unpack it, and load or convert the file inside"
        }
        "blend" | "usd" | "usda" | "usdc" | "usdz" | "abc" => {
            "open or import it in Blender, and export it as .glb"
        }
        "dae" | "3ds" | "3mf" | "amf" | "off" | "lwo" | "x3d" | "x" => {
            "convert it with `assimp export FILE model.glb -fglb2`"
        }
        _ => "export it as .glb, .fbx or .obj from the program that made it",
    }
}
