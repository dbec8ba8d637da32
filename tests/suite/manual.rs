//! The manual's links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn pages(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// A heading's anchor, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_has_its_file_and_its_heading_and_the_readme_leads_to_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (manual, readme) = (pages(&root.join("docs")), root.join("README.md"));
    for page in manual.iter().chain([&readme]) {
        let text = fs::read_to_string(page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            let leads = target.exists() && (heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading));
            assert!(leads || link.starts_with("https://"), "{link} in {}", page.display());
        }
    }
    let readme = fs::read_to_string(readme).unwrap();
    for page in manual.iter().map(|page| page.strip_prefix(root).unwrap().display()) {
        assert!(readme.contains(&format!("]({page})")), "the README has no link to {page}");
    }
}
