#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../../../../tests/integration/support/registry.rs"]
mod mock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::pure::ledger::RaiseFormat;
use crate::pure::schema::{Compatibility, SchemaName};
use crate::services::journal::testing;
use crate::services::registry::{Config, Mode, SubmissionBody, Which};
use mock::MockRegistry;

struct Move {
    mock: MockRegistry,
    source: SourceRegistry,
    registry: Registry,
    _folder: TempDir,
}

impl Move {
    async fn new() -> Move {
        let (store, _folder) = testing::store().await;
        let journal = testing::journal(&store).await;
        journal.propose(RaiseFormat { to: Version::NEWEST }).await.unwrap();
        let mock = MockRegistry::start();
        let source = SourceRegistry::new(&mock.url(), None, None).unwrap();
        Move { mock, source, registry: Registry::new(journal, 1).unwrap(), _folder }
    }

    /// What a copy reports, and how many journal entries it took. A dry run before it must report the same.
    async fn copy(&self) -> (RegistryCopy, i64) {
        let before = self.entries();
        let dry = self.registry.copy_from(&self.source, true).await.unwrap();
        assert_eq!(self.entries(), before);
        assert_eq!(self.registry.copy_from(&self.source, false).await.unwrap(), dry);
        (dry, self.entries() - before)
    }

    fn entries(&self) -> i64 {
        self.registry.journal.ledger().position().number
    }

    async fn register(&self, subject: &str, text: &str) -> i32 {
        let body: SubmissionBody = serde_json::from_str(&json!({"schema": text}).to_string()).unwrap();
        self.registry.register(subject, body.read(false).unwrap()).await.unwrap().0.id
    }

    /// Each version's number, its id, and whether it is deleted.
    fn history(&self, subject: &str) -> Vec<(i32, i32, bool)> {
        self.registry.read(|view| view.history(subject)).iter().map(|it| (it.number, it.id, it.is_deleted)).collect()
    }

    fn level(&self, subject: &str) -> Option<Compatibility> {
        self.registry.read(|view| view.in_force(Some(subject))).config.compatibility
    }
}

fn version(subject: &str, number: i32, id: i32, text: &str) -> Value {
    json!({"subject": subject, "version": number, "id": id, "schema": text})
}

fn with(mut version: Value, key: &str, value: impl Into<Value>) -> Value {
    version[key] = value.into();
    version
}

fn part(name: &str) -> String {
    json!({"type": "fixed", "name": name, "size": 1}).to_string()
}

/// An array of the type `name`, which is in the first version of `target`.
fn whole(subject: &str, id: i32, name: &str, target: &str) -> Value {
    let array = version(subject, 1, id, &json!({"type": "array", "items": name}).to_string());
    with(array, "references", json!([{"name": name, "subject": target, "version": 1}]))
}

fn all_of(versions: usize) -> RegistryCopy {
    RegistryCopy { versions, copied: versions, problems: Vec::new() }
}

#[tokio::test]
async fn thousands_of_versions_take_a_few_entries_and_following_takes_none() {
    let it = Move::new().await;
    it.mock.fill(2501);
    it.mock.remove_after_next_page("topic-0-value", 5);
    assert_eq!(it.registry.copy_from(&it.source, false).await.unwrap(), all_of(2500));
    assert!(it.entries() <= 4, "{} entries", it.entries());
    assert_eq!(it.registry.usage("schemas"), 2500);
    assert!(it.registry.read(|view| view.all_versions("").all(|(_, version)| !version.is_deleted)));
    assert_eq!(it.history("topic-499-value")[4], (5, 3500, false));

    let (entries, requests) = (it.entries(), it.mock.requests().len());
    assert_eq!(it.registry.copy_from(&it.source, false).await.unwrap(), all_of(2500));
    assert_eq!((it.entries(), it.mock.requests().len() - requests), (entries, 10));
    assert_eq!(it.register("new", "\"int\"").await, 3502);
}

#[tokio::test]
async fn contexts_references_contracts_guids_and_deletions_come_along_and_are_followed() {
    let it = Move::new().await;
    it.registry.set_mode(None, Some(Mode::ReadOnly), false).await.unwrap();
    let guid = "7d444840-9dc0-11d1-b245-5ffdce74fad2";
    let contract = json!({"properties": {"confluent:version": "7"}});
    for version in [
        whole("a", 1, "P", "z"),
        with(version("z", 1, 2, &part("P")), "deleted", true),
        with(with(version("z", 3, 9, &part("P")), "metadata", contract.clone()), "guid", guid),
        whole(":.staging:a", 1, "Q", "z"),
        version(":.staging:z", 1, 2, &part("Q")),
        whole(":.staging:b", 3, "P", ":.:z"),
        version("odd/name é", 1, 4, &part("depot-north.P")),
    ] {
        it.mock.add(version);
    }
    it.mock.set_config("", json!({"compatibilityLevel": "FULL", "validateFields": false}));
    it.mock.set_config("odd/name é", json!({"compatibilityLevel": "NONE"}));
    assert_eq!(it.copy().await, (all_of(7), 2));
    assert_eq!(it.history("z"), [(1, 2, true), (3, 9, false)]);
    let levels = ["a", ":.staging:a", "odd/name é"].map(|subject| it.level(subject).unwrap());
    assert_eq!(levels, [Compatibility::Full, Compatibility::Backward, Compatibility::None]);
    let stored = |name, subject| it.registry.read(|view| view.schema(&view.named(name, subject)[0])).unwrap();
    assert_eq!(["z", ":.staging:z"].map(|subject| stored(SchemaName::Id(2), subject).text), [part("P"), part("Q")]);
    assert_eq!(json!(stored(SchemaName::Guid(guid.parse().unwrap()), "").contract), json!({"metadata": contract}));
    assert_eq!(it.copy().await, (all_of(7), 0));

    it.mock.add(with(whole("a", 1, "P", "z"), "deleted", true));
    it.mock.add(version("a", 2, 10, "\"int\""));
    it.mock.set_config("odd/name é", Value::Null);
    it.mock.set_config("", json!({"compatibilityLevel": "FORWARD"}));
    it.source.forget_configs();
    assert_eq!(it.copy().await, (all_of(8), 2));
    assert_eq!(it.history("a"), [(1, 1, true), (2, 10, false)]);
    assert_eq!(it.level("odd/name é"), Some(Compatibility::Forward));
}

#[tokio::test]
async fn nothing_here_is_overwritten_and_all_that_is_left_behind_is_named() {
    let it = Move::new().await;
    assert_eq!([it.register("mine", &part("Mine")).await, it.register("gone", "\"int\"").await], [1, 2]);
    it.registry.delete_version("gone", Which::Latest, false).await.unwrap();
    let mut config = Config::default();
    config.compatibility = Some(Compatibility::Full);
    it.registry.configure(Some("good"), Some(&config)).await.unwrap();
    for version in [
        version("a", 1, 1, &part("Theirs")),
        version("b", 1, 3, "{"),
        whole("c", 4, "Mine", "mine"),
        whole("d", 5, "P", "d"),
        with(version("e", 1, 6, "\"int\""), "schemaType", "XML"),
        version("gone", 1, 2, "\"int\""),
        version("good", 1, 7, "\"long\""),
        version("mine", 1, 8, &part("Mine")),
    ] {
        it.mock.add(version);
    }
    it.mock.set_config("good", json!({"compatibilityLevel": "NONE", "alias": "other"}));
    let (RegistryCopy { versions, copied, problems }, entries) = it.copy().await;
    assert_eq!((versions, copied, entries), (8, 1, 1));
    let expected = [
        ("'a', with id 1", "belongs to another schema"),
        ("'b'", "not JSON"),
        ("'c'", "subject \"mine\", which was not copied"),
        ("'d'", "subject \"d\", which was not copied"),
        ("'e'", "schemaType"),
        ("'gone'", "soft deleted here"),
        ("'mine'", "Version 1 holds another schema"),
        ("config of 'good'", "alias"),
        ("config of 'good'", r#"{"compatibility":"FULL"} here"#),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (what, why)) in problems.iter().zip(expected) {
        assert!(problem.contains(what) && problem.contains(why), "{problem}");
    }
    assert_eq!(
        ["a", "gone", "mine"].map(|subject| it.history(subject)),
        [vec![], vec![(1, 2, true)], vec![(1, 1, false)]]
    );
    assert_eq!(it.level("good"), Some(Compatibility::Full));
}

#[tokio::test]
async fn logins_work_and_no_failure_shows_a_secret() {
    let it = Move::new().await;
    it.mock.fill(1);
    let (url, address) = (it.mock.url(), it.mock.address);
    let copy = async |urls: &str, login| {
        let copied = async { it.registry.copy_from(&SourceRegistry::new(urls, login, None)?, true).await };
        copied.await.map_err(|error| format!("{error:?}"))
    };
    let basic = |password: &str| Some(RegistryLogin::Basic { user: "ann".into(), password: password.into() });
    it.mock.require("Basic YW5uOnMzY3IvdA==");
    assert_eq!(copy(&url, basic("s3cr/t")).await, Ok(all_of(1)));
    assert_eq!(copy(&format!("http://ann:s3cr%2Ft@{address}/"), None).await, Ok(all_of(1)));
    it.mock.require("Bearer s3cret");
    // Our own port, on which nothing listens.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (closed, token) = (closed.local_addr().unwrap(), |token: &str| Some(RegistryLogin::Bearer(token.into())));
    assert_eq!(copy(&format!("http://{closed}, {url}"), token("s3cret")).await, Ok(all_of(1)));

    for (urls, login, cause) in [
        (url.clone(), token("s3cret2"), "401 Unauthorized; check the user and password"),
        (url.clone(), token("s3cr\u{1}et"), "a character that no header may have"),
        (format!("{url}/elsewhere"), token("s3cret"), "404 Not Found; check schema.registry.url"),
        (format!("http://ann:s3cret@{closed}"), None, "cannot be reached"),
        (format!("http://{closed}/s3cret@{address}"), None, "percent-encoded"),
        (format!("ann:s3cret@{address}"), None, "must look like"),
    ] {
        let error = copy(&urls, login).await.unwrap_err();
        assert!(error.contains(cause) && !error.contains("s3cr"), "{error}");
    }
}
