//! The files of one upload: creates them within the limits, and selects the model among them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cave_scene::Model;
use zip::ZipArchive;

use super::directory::UploadDirectory;
use super::error::UploadError;
use super::file_name::{is_hidden, normalize_file_name};
use super::limits::MAX_FILE_COUNT;

const EXTRACT_BUFFER_BYTES: usize = 1 << 16;

pub struct FileSet {
    pub directory: UploadDirectory,
    /// The normalized names of the files.
    names: BTreeSet<String>,
    max_bytes: u64,
    /// The total size of the files, including those that were extracted.
    byte_count: u64,
}

impl FileSet {
    pub fn create(max_bytes: u64) -> Result<Self, UploadError> {
        let directory = UploadDirectory::create()?;
        Ok(Self { directory, names: BTreeSet::new(), max_bytes, byte_count: 0 })
    }

    /// Creates the empty file `name`. Its size must be reported to [`Self::add_byte_count`].
    pub fn create_file(&mut self, name: &str) -> Result<File, UploadError> {
        let name = normalize_file_name(name)?;
        if self.names.len() >= MAX_FILE_COUNT {
            return Err(UploadError::TooManyFiles);
        }
        let path = self.directory.get_content_path().join(&name);
        let result =
            fs::create_dir_all(path.with_file_name("")).and_then(|()| File::create_new(path));
        match result {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(UploadError::DuplicateName(name))
            }
            result => {
                self.names.insert(name);
                Ok(result?)
            }
        }
    }

    pub fn add_byte_count(&mut self, byte_count: usize) -> Result<(), UploadError> {
        self.byte_count += byte_count as u64;
        if self.byte_count > self.max_bytes {
            return Err(UploadError::TooLarge { max_bytes: self.max_bytes });
        }
        Ok(())
    }

    /// Replaces each zip archive with its files. Archives inside them are not extracted.
    pub fn extract_archives(&mut self) -> Result<(), UploadError> {
        let archive_names = Vec::from_iter(self.names.extract_if(.., |name| is_archive(name)));
        let archive_path = self.directory.get_archive_path();
        for name in archive_names {
            fs::rename(self.get_nonempty_file(&name)?, &archive_path)?;
            self.byte_count -= fs::metadata(&archive_path)?.len();
            self.extract_archive(File::open(&archive_path)?, &name)?;
            fs::remove_file(&archive_path)?;
        }
        Ok(())
    }

    fn extract_archive(&mut self, file: File, archive_name: &str) -> Result<(), UploadError> {
        let to_error = |cause: &dyn std::error::Error| UploadError::InvalidArchive {
            name: archive_name.to_owned(),
            cause: cause.to_string(),
        };
        let mut archive = ZipArchive::new(file).map_err(|error| to_error(&error))?;
        let mut buffer = vec![0; EXTRACT_BUFFER_BYTES];
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index).map_err(|error| to_error(&error))?;
            // A symbolic link could lead outside the directory.
            if entry.is_dir() || entry.is_symlink() {
                continue;
            }
            let mut output = self.create_file(&entry.name().map_err(|error| to_error(&error))?)?;
            // The bytes are counted as they are decompressed, since the declared size may be false.
            while let length @ 1.. = entry.read(&mut buffer).map_err(|error| to_error(&error))? {
                self.add_byte_count(length)?;
                output.write_all(&buffer[..length])?;
            }
        }
        Ok(())
    }

    /// Returns the path of the model `selected_name`, or else of the only model.
    pub fn select_model(&self, selected_name: Option<&str>) -> Result<PathBuf, UploadError> {
        if let Some(name) = selected_name {
            if !self.names.contains(name) {
                return Err(UploadError::UnknownModel(name.to_owned()));
            }
            return self.get_nonempty_file(name);
        }
        let mut candidates = Vec::from_iter(self.names.iter().cloned());
        // A single file goes to the loader in any case, whose error says how to convert it.
        if candidates.len() > 1 {
            candidates.retain(|name| !is_hidden(name) && Model::can_load(Path::new(name)));
        }
        match &candidates[..] {
            [] => Err(UploadError::NoModel),
            [name] => self.get_nonempty_file(name),
            _ => Err(UploadError::SeveralModels(candidates)),
        }
    }

    fn get_nonempty_file(&self, name: &str) -> Result<PathBuf, UploadError> {
        let path = self.directory.get_content_path().join(name);
        if fs::metadata(&path)?.len() == 0 {
            return Err(UploadError::EmptyFile(name.to_owned()));
        }
        Ok(path)
    }
}

fn is_archive(name: &str) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("zip") && !is_hidden(name)
}
