//! Tests and benchmarks that span several layers. None of it is in the product.

#[cfg(test)]
pub mod fixtures;
#[cfg(test)]
pub mod fuzz;
#[cfg(test)]
mod layers;
#[cfg(feature = "bench")]
pub mod ledger_load;
#[cfg(test)]
mod simulation;

/// All the files below a folder, in order.
#[cfg(test)]
fn files(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }));
    files.sort();
    files
}
