//! The scenes of the comparison.

use std::path::Path;

use glam::vec3;

use super::camera_path::CameraPath;
use crate::models::city::{self, CityLayout};
use crate::models::forest::LeafKind;
use crate::models::scan::{self, ScanKind, Surface};
use crate::models::{bim_city, building, cad_parts, forest, plant};

/// The grid sizes give 20 million triangles and 50 million points.
const MESH_GRID_SIZE: u32 = 3164;
const POINT_GRID_SIZE: u32 = 7072;

const BIM_CITY: bim_city::Parameters = bim_city::Parameters {
    seed: 17,
    object_count: 10_000,
    block_pitch: 70.0,
    max_storey_count: 10,
    slat_count: 2,
};
const OTHER_BIM_CITY: bim_city::Parameters = bim_city::Parameters {
    seed: 18,
    object_count: 50_000,
    block_pitch: 85.0,
    max_storey_count: 16,
    slat_count: 4,
};
const PLANT: plant::Parameters = plant::Parameters {
    seed: 21,
    stack_count: 2500,
    stack_pitch: 13.0,
    max_storey_count: 4,
    pipe_count: 10,
};
const OTHER_PLANT: plant::Parameters = plant::Parameters {
    seed: 22,
    stack_count: 1200,
    stack_pitch: 17.0,
    max_storey_count: 7,
    pipe_count: 18,
};
const FOREST: forest::Parameters = forest::Parameters {
    seed: 31,
    tree_count: 10_000,
    tree_pitch: 7.0,
    leaf_kind: LeafKind::Geometry,
    quads_per_twig: 70,
};
const OTHER_FOREST: forest::Parameters = forest::Parameters {
    seed: 32,
    tree_count: 6000,
    tree_pitch: 9.0,
    leaf_kind: LeafKind::Card,
    quads_per_twig: 28,
};
const CAD_PARTS: cad_parts::Parameters = cad_parts::Parameters {
    seed: 41,
    part_count: 200_000,
    parts_per_machine: 800,
    machine_size: vec3(3.0, 2.5, 4.0),
};
const OTHER_CAD_PARTS: cad_parts::Parameters = cad_parts::Parameters {
    seed: 42,
    part_count: 200_000,
    parts_per_machine: 5000,
    machine_size: vec3(9.0, 6.0, 7.0),
};

/// The generator of a case's model, with its parameters.
#[derive(Clone, Copy)]
enum Generator {
    City { object_count: usize, layout: CityLayout },
    BimCity(bim_city::Parameters),
    Plant(plant::Parameters),
    Forest(forest::Parameters),
    CadParts(cad_parts::Parameters),
    Building { cells_per_side: usize, seed: u64 },
    Scan { surface: Surface, kind: ScanKind },
}

pub struct Case {
    pub name: &'static str,
    generator: Generator,
}

/// Nothing is tuned on the cases whose name starts with `other-`.
pub const CASES: [Case; 20] = [
    Case::city("city-10000", 10_000, city::DEFAULT_LAYOUT),
    Case::city("city-100000", 100_000, city::DEFAULT_LAYOUT),
    Case::city("city-1000000", 1_000_000, city::DEFAULT_LAYOUT),
    Case::bim_city("bim-10000", 10_000),
    Case::bim_city("bim-100000", 100_000),
    Case::bim_city("bim-1000000", 1_000_000),
    Case { name: "plant", generator: Generator::Plant(PLANT) },
    Case { name: "forest", generator: Generator::Forest(FOREST) },
    Case { name: "parts", generator: Generator::CadParts(CAD_PARTS) },
    Case { name: "building", generator: Generator::Building { cells_per_side: 3, seed: 1 } },
    Case::scan("mesh", scan::evaluate_valley, ScanKind::Mesh),
    Case::scan("points", scan::evaluate_valley, ScanKind::PointCloud),
    Case::city("other-city", 300_000, city::SPARSE_LAYOUT),
    Case { name: "other-bim", generator: Generator::BimCity(OTHER_BIM_CITY) },
    Case { name: "other-plant", generator: Generator::Plant(OTHER_PLANT) },
    Case { name: "other-forest", generator: Generator::Forest(OTHER_FOREST) },
    Case { name: "other-parts", generator: Generator::CadParts(OTHER_CAD_PARTS) },
    Case { name: "other-building", generator: Generator::Building { cells_per_side: 6, seed: 2 } },
    Case::scan("other-mesh", scan::evaluate_boulder, ScanKind::Mesh),
    Case::scan("other-points", scan::evaluate_boulder, ScanKind::PointCloud),
];

impl Case {
    const fn city(name: &'static str, object_count: usize, layout: CityLayout) -> Self {
        Self { name, generator: Generator::City { object_count, layout } }
    }

    const fn bim_city(name: &'static str, object_count: usize) -> Self {
        let parameters = bim_city::Parameters { object_count, ..BIM_CITY };
        Self { name, generator: Generator::BimCity(parameters) }
    }

    const fn scan(name: &'static str, surface: Surface, kind: ScanKind) -> Self {
        Self { name, generator: Generator::Scan { surface, kind } }
    }

    pub fn model_file_name(&self) -> &'static str {
        if matches!(self.generator, Generator::Scan { .. }) { "model.ply" } else { "model.glb" }
    }

    pub fn write_model(&self, path: &Path) {
        match self.generator {
            Generator::City { object_count, layout } => city::write_glb(path, object_count, layout),
            Generator::BimCity(parameters) => bim_city::write_glb(path, parameters),
            Generator::Plant(parameters) => plant::write_glb(path, parameters),
            Generator::Forest(parameters) => forest::write_glb(path, parameters),
            Generator::CadParts(parameters) => cad_parts::write_glb(path, parameters),
            Generator::Building { cells_per_side, seed } => {
                building::write_glb(path, cells_per_side, seed);
            }
            Generator::Scan { surface, kind } => {
                let grid_size = match kind {
                    ScanKind::Mesh => MESH_GRID_SIZE,
                    ScanKind::PointCloud => POINT_GRID_SIZE,
                };
                scan::write_ply(path, surface, grid_size, kind);
            }
        }
    }

    pub fn camera_paths(&self) -> Vec<CameraPath> {
        match self.generator {
            Generator::City { .. } | Generator::BimCity(_) => {
                vec![CameraPath::STREET, CameraPath::aerial(200.0)]
            }
            Generator::Plant(_) | Generator::Forest(_) => {
                vec![CameraPath::WALK, CameraPath::aerial(60.0)]
            }
            Generator::CadParts(_) => vec![CameraPath::WALK, CameraPath::aerial(12.0)],
            Generator::Building { .. } | Generator::Scan { .. } => vec![CameraPath::WALK],
        }
    }

    /// Returns `None` unless the case is one of the BIM cities that differ only in size.
    pub fn plotted_object_count(&self) -> Option<usize> {
        match self.generator {
            Generator::BimCity(parameters) if parameters.seed == BIM_CITY.seed => {
                Some(parameters.object_count)
            }
            _ => None,
        }
    }
}
