//! Keeps the gallery current. To renew a picture, run the command above it at the root of the repository.

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::{Run, command};

#[test]
fn each_picture_is_what_its_command_draws() {
    let (root, scratch) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    fs::create_dir_all(scratch.path().join("docs/pictures")).unwrap();
    let page = fs::read_to_string(root.join("docs/gallery.md")).unwrap().replace("\\\n", "");
    let mut drawn = BTreeSet::new();
    for line in page.lines().filter(|line| line.starts_with("warpmap ")) {
        let args = shlex::split(line).unwrap();
        let run = Run::of(command().env_clear().current_dir(&scratch).args(&args[1..]));
        assert_eq!(run.status, 0, "{line}: {}", run.stderr);
        assert!(page.contains(&run.stdout), "stale output of {line}:\n{}", run.stdout);
        if let Some(picture) = args.iter().find(|arg| arg.ends_with(".svg")) {
            let [kept, fresh] = [root, scratch.path()].map(|folder| fs::read_to_string(folder.join(picture)).unwrap());
            assert!(kept == fresh, "{picture} is stale; run {line}");
            assert!(page.contains(&format!("]({})", picture.trim_start_matches("docs/"))), "{picture} is not shown");
            drawn.insert(root.join(picture));
        }
    }
    let kept = fs::read_dir(root.join("docs/pictures")).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(drawn, kept.collect());
}
