//! Output files.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use super::Failure;

/// Writes beside `path` and then renames, so a failed or interrupted run leaves an existing file as it was.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let replace = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        // `create_new` gives the usual permissions; a temporary file's own are private.
        let mut file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        let mut writer = BufWriter::new(file.as_file_mut());
        write(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| Failure::refused(format!("cannot write {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("d.npy");
        write_atomically(&path, |file| file.write_all(b"old")).unwrap();
        write_atomically(&path, |file| file.write_all(b"new").and(Err(io::Error::other("disk full")))).unwrap_err();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
