//! Who is alive. Each command locks a file of its own, and the system unlocks it however the command ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub struct Owner {
    id: String,
    folder: PathBuf,
    _lock: File,
}

/// Lets one command at a time make the tables and tidy the lock files.
pub fn lock_for_setup(store: &Path) -> io::Result<File> {
    locked(&store.join("setup.lock"))
}

fn locked(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    file.lock()?;
    Ok(file)
}

fn is_abandoned(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_ok(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

impl Owner {
    pub fn register(store: &Path) -> io::Result<Self> {
        let folder = store.join("owners");
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(&folder)?.flatten().filter(|entry| is_abandoned(&entry.path())) {
            let _ = fs::remove_file(entry.path());
        }
        let id = uuid::Uuid::now_v7().simple().to_string();
        Ok(Self { _lock: locked(&folder.join(&id))?, id, folder })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn has_outlived(&self, other: &str) -> bool {
        is_abandoned(&self.folder.join(other))
    }
}
