//! `virga topic delete` and `virga topic undelete`.

use super::{assert_exit, json, virga};
use crate::api::each;
use crate::support::{Agent, Batch, Dev, Exit};

/// Gives its id.
fn create(agent: &Agent, value: &str) -> String {
    agent.client().create_topic("t", 1);
    agent.client().produce("t", 0, Batch::of([value])).unwrap();
    json(virga(agent, "topic describe t"))["id"].as_str().unwrap().into()
}

#[test]
fn a_reused_name_comes_back_as_another_and_is_purged_only_by_id() {
    let agent = Dev::new().start();
    let run = |line: &str| virga(&agent, line).run();
    let deleted = || each(&json(virga(&agent, "topic list --deleted")), "/id");
    let [first, _, third, _] = ["first", "second", "third", "fourth"].map(|value| {
        let id = create(&agent, value);
        assert_eq!(run("topic delete t").success(), "");
        id
    });
    let live = create(&agent, "live");
    assert!(run("topic list --deleted").success().contains(&first));
    assert_exit(run("topic undelete t"), 5, "--as");
    assert_exit(run("topic undelete other"), 3, "virga.undelete.ms");
    run("topic undelete t --as newest").success();
    run(&format!("topic undelete t --as oldest --id {first}")).success();
    let values = ["t", "newest", "oldest"].map(|topic| agent.client().fetch_values(topic, 0));
    assert_eq!(values, [["live"], ["fourth"], ["first"]]);

    assert_exit(run("topic delete t --purge"), 5, &format!("a live topic ({live}) and a deleted one ({third}, "));
    assert_exit(run(&format!("topic delete t --purge --id {first}")), 3, "has that id");
    run(&format!("topic delete t --purge --id {live}")).success();
    assert_eq!((deleted().len(), run("topic describe t").status.code()), (2, Some(3)));
    run("topic delete t --purge").success();
    run("topic delete newest --purge").success();
    assert_eq!(deleted(), [""; 0]);
    assert_exit(run("topic delete t --purge"), 3, "live or deleted");
}

/// `script` gives the command a terminal, and types its own input there.
fn on_terminal(agent: &Agent, line: &str, typed: &str) -> Exit {
    virga(agent, line).wrap(&["sh", "-c", r#"exec script -qec "$*" /dev/null"#, "sh"]).run_on(typed)
}

#[test]
fn it_asks_on_a_terminal_and_nowhere_else() {
    let agent = Dev::new().start();
    let exists = || virga(&agent, "topic describe t").run().status.success();
    create(&agent, "a");
    for (line, typed, warning) in [
        ("topic delete t", "\n", "It can be undeleted for 1day. [y/N]"),
        ("topic delete t --purge", "no\n", "There is no way back. [y/N]"),
    ] {
        let exit = on_terminal(&agent, line, typed);
        assert!(exit.stdout.contains(warning) && exit.stdout.contains("nothing was deleted"), "{exit:?}");
        assert!(exit.status.code() == Some(1) && exists());
    }
    on_terminal(&agent, "topic delete t", "y\n").success();
    assert!(!exists());
    assert_eq!(on_terminal(&agent, "topic delete t --purge", "n\n").status.code(), Some(1));

    virga(&agent, "topic undelete t").run().success();
    assert_eq!(on_terminal(&agent, "topic delete t --yes", "").success(), "");
    virga(&agent, "topic undelete t").run().success();
    let piped = virga(&agent, "topic delete t").run_on("n\n");
    assert!(piped.status.success() && piped.stderr.is_empty() && !exists(), "{piped:?}");
}
