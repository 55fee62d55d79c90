//! Completes a config with the settings that belong to its models.

use std::path::Path;

use cave_room::config::Config;
use cave_room::file_io::InputError;

use super::source_record::{SourceRecord, is_worth_caching};
use crate::content::{CacheIndex, Manifest};
use crate::formats::ModelSource;
use crate::identity::ModelIdentity;
use crate::model_loader::load_validated_model;

/// Returns `config` with the settings files of its models applied, and without the settings that
/// belong to a model which [`replace_models`](cave_room::config::SceneSettings::replace_models) has
/// replaced. The scene must be loaded, prepared and drawn with the result.
pub fn apply_model_settings(config: &Config) -> Result<Config, InputError> {
    let mut resolved = config.clone();
    resolved.scene.load_model_settings(|left, right| is_same_model_file(config, left, right))?;
    Ok(resolved)
}

/// Reads the files only if they are different files of the same name. If one of them cannot be
/// read, as on a machine without the config's model, the name decides.
fn is_same_model_file(config: &Config, left: &Path, right: &Path) -> bool {
    if left == right
        || left.canonicalize().is_ok_and(|path| right.canonicalize().ok() == Some(path))
    {
        return true;
    }
    let read_identity = |path| read_identity(&CacheIndex::for_user(), config, path);
    left.file_name() == right.file_name()
        && read_identity(left)
            .is_none_or(|left| read_identity(right).is_none_or(|right| left.is_same_model(&right)))
}

fn read_identity(index: &CacheIndex, config: &Config, path: &Path) -> Option<ModelIdentity> {
    let record = SourceRecord::new(index, config, [path], ("identity", path));
    if let Some(identity) = record.load(&[]) {
        return Some(identity);
    }
    let source = ModelSource::Disk { path, search_directories: &[] };
    let (model, files) = load_validated_model(source, &|_| {}).ok()?;
    let identity = ModelIdentity::new(&model, &files.entry, None);
    if is_worth_caching(&model, &files.paths) {
        let manifest = Manifest { model: Some(files.entry), ..Manifest::default() };
        record.store(&manifest, &files.access_log, &identity);
    }
    Some(identity)
}

#[cfg(test)]
mod tests {
    use cave_test_support::configs::format_four_wall_config;
    use cave_test_support::directory::TestDirectory;
    use cave_test_support::samples::SampleTerrain;
    use glam::DVec3;

    use super::*;
    use crate::load_guard::{get_reserved_bytes, run_load};

    #[test]
    fn identity_is_read_again_only_after_an_edit() {
        let directory = TestDirectory::empty();
        let index = CacheIndex::new(directory.path("cache"));
        let config = Config::parse(&format_four_wall_config(""), Path::new("cave.toml")).unwrap();
        let path = directory.path("a.glb");
        // A load reserves memory for each file that it reads.
        let read = || {
            let identity = read_identity(&index, &config, &path).unwrap();
            (identity, get_reserved_bytes() as u64 >= path.metadata().unwrap().len())
        };
        for corner in [DVec3::ZERO, DVec3::ONE] {
            SampleTerrain::new(102, corner).save(&path);
            let (identity, was_read) = run_load(read).unwrap();
            assert!(was_read);
            assert_eq!(run_load(read).unwrap(), (identity, false));
        }
    }
}
