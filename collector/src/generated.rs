//! Checks that a file which tests write from the code is fresh. With `ACTORSCOPE_BLESS=1`, it writes the file first.

use std::{fs, path::Path};

/// `path` is relative to this package.
#[track_caller]
pub(crate) fn assert_fresh(path: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    let is_fresh = || fs::read_to_string(&file).is_ok_and(|found| found == text);
    if std::env::var_os("ACTORSCOPE_BLESS").is_some() && !is_fresh() {
        fs::write(&file, text).unwrap();
    }
    assert!(is_fresh(), "{path} is stale; run ACTORSCOPE_BLESS=1 cargo test -p actorscope-collector --lib");
}

/// The same for the part of a page that lies between two comments with this name.
#[track_caller]
pub(crate) fn assert_fresh_between(path: &str, name: &str, text: &str) {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let (start, end) = (format!("<!-- Generated, {name} -->\n"), format!("<!-- End of {name} -->\n"));
    let (before, after) = (page.split_once(&start).expect(&start).0, page.split_once(&end).expect(&end).1);
    assert_fresh(path, &format!("{before}{start}\n{}\n\n{end}{after}", text.trim()));
}
