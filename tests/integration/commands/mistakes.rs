//! A wrong number on the command line, or in a line of JSON.

use super::{assert_exit, virga};
use crate::support::Dev;

#[test]
fn a_wrong_number_gets_a_sentence_that_names_its_flag() {
    let agent = Dev::new().launch().flag("--create-topic", "t").start();
    for (line, code, why) in [
        ("topic create u --partitions 99999999999", 2, "'--partitions <COUNT>': it must be at most 2147483647"),
        ("topic create u --partitions 99999999999999999999", 2, "'--partitions <COUNT>': it is too large"),
        ("topic create u --partitions many", 2, "'--partitions <COUNT>': it must be a whole number"),
        ("topic create u --partitions -1", 1, "at least one partition"),
        ("consume t --count -1", 2, "'--count <COUNT>': it cannot be negative"),
        ("consume t --count 0", 2, "'--count <COUNT>': it must be at least 1"),
    ] {
        assert_exit(virga(&agent, line).run(), code, why);
    }
    let produced = virga(&agent, "produce t --from-json").run_on(r#"{"value": "a", "partition": 99999999999}"#);
    assert_exit(produced, 1, "partition is too large: 99999999999");
}
