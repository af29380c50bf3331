//! Tests and benchmarks that span several layers. None of it is in the product.

#[cfg(test)]
pub mod fixtures;
#[cfg(test)]
pub mod fuzz;
#[cfg(feature = "bench")]
pub mod ledger_load;
#[cfg(test)]
mod simulation;
