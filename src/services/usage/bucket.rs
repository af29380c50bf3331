//! What an agent has asked of the bucket since it started, in the terms of the bucket's bill.

use crate::pure::usage::BucketUse;
use crate::runtime::metrics::Metrics;

pub fn bucket_use(metrics: &Metrics) -> BucketUse {
    let is_put = |operation: &str| operation.starts_with("put") || operation == "list";
    let is_get = |operation: &str| operation.starts_with("get") || operation == "head";
    // The operation `get` itself reads records, for upkeep or for a reader.
    let is_get_of_file = |operation: &str| is_get(operation) && operation != "get";
    let Metrics { bucket_requests: requests, bucket_hedges: hedges, bucket_bytes: bytes, .. } = metrics;
    BucketUse {
        puts: requests.sum(is_put) + hedges.sum(is_put),
        gets: requests.sum(is_get) + hedges.sum(is_get),
        uploaded_bytes: bytes.sum(is_put),
        downloaded_bytes: bytes.sum(is_get),
        upkeep_gets: requests.sum(is_get_of_file) + metrics.upkeep_gets.get(),
        upkeep_bytes: bytes.sum(is_get_of_file) + metrics.upkeep_read_bytes.sum(|_| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listings_and_hedges_are_billed_and_deletions_are_not() {
        let metrics = Metrics::default();
        let requests =
            [("put", 1), ("put_segment", 2), ("list", 4), ("delete", 8), ("get", 16), ("head", 32), ("get_marker", 64)];
        for (operation, count) in requests {
            metrics.bucket_requests.add(operation, count);
        }
        metrics.bucket_hedges.add("put", 100);
        metrics.upkeep_gets.inc_by(5);
        let BucketUse { puts, gets, upkeep_gets, .. } = bucket_use(&metrics);
        assert_eq!([puts, gets, upkeep_gets], [107, 112, 101]);
    }
}
