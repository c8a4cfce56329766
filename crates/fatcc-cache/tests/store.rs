//! The store by itself.

use std::time::Duration;

use fatcc_cache::{Digest, Key, Roots, Store};

fn key(number: u8) -> Digest {
    Key::new("test").field("number", [number]).finish()
}

#[test]
fn the_least_recently_used_go_first() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 5 * 4096, key(0)).unwrap();
    for number in 0..6 {
        store.put(key(number), b"body");
        std::thread::sleep(Duration::from_millis(12));
        store.get(key(0)).unwrap();
    }
    assert_eq!((0..6).filter(|&number| store.get(key(number)).is_some()).collect::<Vec<_>>(), [0, 3, 4, 5]);
}

#[test]
fn a_lock_ends_with_its_holder() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 1 << 20, key(0)).unwrap();
    let held = store.try_lock(key(1)).unwrap();
    assert!(held.is_some() && store.try_lock(key(1)).unwrap().is_none());
    drop(held);
    assert!(store.try_lock(key(1)).unwrap().is_some());
}

#[test]
fn roots_hide_whole_folders_only() {
    let [here, there] = ["/a/src", "/b"].map(|folder| Roots::new(&[("map".into(), folder.into())]));
    assert_eq!(
        there.reveal(&here.hide_in_text(b"-I/a/src/x /a/src2/y /a/src=. /a/src")),
        b"-I/b/x /a/src2/y /b=. /b"
    );
}
