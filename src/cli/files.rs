//! Output files.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use super::Failure;

pub fn cannot_write(path: &Path, cause: impl Display) -> Failure {
    Failure::refused(format!("cannot write {}: {cause}", path.display()))
}

/// Refuses a mistyped path before any long work is done.
pub fn check_writable(path: &Path) -> Result<(), Failure> {
    match path.parent() {
        _ if path.is_dir() => Err(cannot_write(path, "it is a folder")),
        Some(folder) if folder != "" && !folder.is_dir() => Err(cannot_write(path, "its folder does not exist")),
        _ => Ok(()),
    }
}

/// Writes beside `path` and then renames, so a failed or interrupted run leaves an existing file as it was.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer).and_then(|()| writer.flush())
    };
    let replace = || -> io::Result<()> {
        let old = fs::metadata(path).ok();
        // A rename would replace a device or a pipe, or a link in place of its file.
        let path = match &old {
            Some(old) if !old.is_file() => return fill(&File::create(path)?),
            Some(_) => &path.canonicalize()?,
            None => path,
        };
        // `create_new` gives the usual permissions; a temporary file's own are private.
        let file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |name| File::create_new(name))?;
        old.iter().try_for_each(|old| file.as_file().set_permissions(old.permissions()))?;
        fill(file.as_file())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| cannot_write(path, error))
}
