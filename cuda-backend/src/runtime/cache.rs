//! The disk cache. Whatever goes wrong with it is a miss.

use std::{
    fs,
    hash::{Hash, Hasher},
    io::{self, Write},
    path::PathBuf,
};

use etcetera::BaseStrategy;

/// Names an entry by everything that its contents depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    kind: &'static str,
    digest: blake3::Hash,
}

impl Key {
    /// `kind` is the extension of the entry's file.
    pub fn new(kind: &'static str, inputs: impl Hash) -> Self {
        struct Bytes(Vec<u8>);

        impl Hasher for Bytes {
            fn write(&mut self, bytes: &[u8]) {
                self.0.extend_from_slice(bytes);
            }

            fn finish(&self) -> u64 {
                self.0.len() as u64
            }
        }

        let mut bytes = Bytes(vec![]);
        (env!("CARGO_PKG_VERSION"), kind, inputs).hash(&mut bytes);
        Self { kind, digest: blake3::hash(&bytes.0) }
    }

    /// It depends on the key too, so one entry cannot pass for another.
    fn checksum(self, contents: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.digest.as_bytes(), contents)
    }
}

/// A folder of entries. Each is its checksum and then its contents, and lands by a rename.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// `warpmap` in the user's cache folder, which `XDG_CACHE_HOME` moves.
    pub fn of_user() -> Self {
        Self { folder: etcetera::choose_base_strategy().ok().map(|base| base.cache_dir().join("warpmap")) }
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.folder.as_ref()
    }

    fn path(&self, key: Key) -> Option<PathBuf> {
        Some(self.folder()?.join(format!("{}.{}", key.digest, key.kind)))
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)?).ok()?;
        let (checksum, contents) = entry.split_first_chunk()?;
        (key.checksum(contents) == *checksum).then(|| contents.to_vec())
    }

    pub fn put(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        let (folder, path) = self.folder().zip(self.path(key)).ok_or_else(|| io::Error::other("no home folder"))?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(key.checksum(contents).as_bytes())?;
        file.write_all(contents)?;
        file.persist(path)?;
        Ok(())
    }
}

#[cfg(test)]
impl Cache {
    pub(crate) fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, [key, other]) = (Cache::at(folder.path().join("new")), [1, 2].map(|n| Key::new("test", n)));
        cache.put(key, b"machine code").unwrap();
        assert_eq!((cache.get(key).unwrap(), cache.get(other)), (b"machine code".to_vec(), None));

        let (path, entry) = (cache.path(key).unwrap(), fs::read(cache.path(key).unwrap()).unwrap());
        fs::write(cache.path(other).unwrap(), &entry).unwrap();
        assert_eq!(cache.get(other), None);
        for place in 0..entry.len() {
            let mut flipped = entry.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped, &entry[..place]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get(key), None);
            }
        }
    }

    #[test]
    fn readers_see_a_whole_entry_while_others_write_it() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (&Cache::at(folder.path()), Key::new("test", ()));
        std::thread::scope(|scope| {
            for writer in 0..4 {
                scope.spawn(move || {
                    for _ in 0..20 {
                        cache.put(key, &[writer; 20_000]).unwrap();
                        assert_eq!(cache.get(key).unwrap().len(), 20_000);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
