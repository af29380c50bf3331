use std::net::IpAddr;

use proptest::prelude::*;
use proptest::sample::select;

use super::Operation::*;
use super::Pattern::*;
use super::Permission::*;
use super::quota::{CLIENT_ID, Entity, IP, QuotaKind, Quotas, USER};
use super::*;

fn acl(permission: Permission, principal: &str, operation: Operation, pattern: Pattern, name: &str) -> Acl {
    let (name, principal) = (name.into(), principal.into());
    Acl { resource: ResourceType::Topic, name, pattern, principal, host: "*".into(), operation, permission }
}

fn policy(acls: &[Acl], bindings: &[(&str, &str)]) -> Policy {
    let bindings = bindings.iter().map(|&(role, member)| Binding { role: role.into(), member: member.into() });
    let rules = acls.iter().cloned().map(Rule::Acl).chain(bindings.map(Rule::Binding));
    let stored = rules.map(|rule| (Rule::decode(&rule.encode()).unwrap(), String::new()));
    Policy::new(Enforcement { is_on: true, super_users: ["root".into()].into() }, stored)
}

fn user(name: &str) -> Caller {
    Caller::user(name, IpAddr::from([10, 0, 0, 1]))
}

#[test]
fn only_super_users_need_no_acl_and_cannot_be_denied() {
    let policy = policy(&[acl(Deny, "User:root", All, Literal, "*")], &[]);
    assert!(policy.allows(&user("root"), Read, Resource::Topic("t")));
    assert!(!policy.allows(&user("ann"), Describe, Resource::Topic("t")));
    assert!(Policy::default().allows(&user("ann"), Alter, Resource::Cluster));
}

#[test]
fn a_rule_that_cannot_be_read_denies_all_but_super_users() {
    let allow = Rule::Acl(acl(Allow, "User:ann", All, Literal, "*")).encode();
    let new_kind = r#"{"deny-by-tag":{"tag":"secret"}}"#.to_owned();
    let narrowed = allow.replace("}}", r#","until":1}}"#);
    for (other, is_allowed) in [(allow.clone(), true), (new_kind, false), (narrowed, false)] {
        let enforcement = Enforcement { is_on: true, super_users: ["root".into()].into() };
        let policy = Policy::decode(enforcement, [allow.clone(), other].map(|name| (name, String::new())));
        assert_eq!(policy.allows(&user("ann"), Read, Resource::Topic("t")), is_allowed);
        assert_eq!(policy.allows_on_some(&user("ann"), Write, ResourceType::Topic), is_allowed);
        assert!(policy.allows(&user("root"), Read, Resource::Topic("t")));
    }
}

#[test]
fn allowing_implies_describing_and_denying_does_not() {
    let allowed = |acls: &[Acl]| {
        let (policy, topic) = (policy(acls, &[]), Resource::Topic("t"));
        Vec::from_iter(topic.operations().iter().copied().filter(|asked| policy.allows(&user("ann"), *asked, topic)))
    };
    let on = |permission, operation| acl(permission, "User:ann", operation, Literal, "t");
    assert_eq!(allowed(&[on(Allow, Write), on(Allow, AlterConfigs)]), [Write, Describe, DescribeConfigs, AlterConfigs]);
    assert_eq!(allowed(&[on(Allow, Create)]), [Create]);
    assert_eq!(allowed(&[on(Allow, Read), on(Deny, Read)]), [Describe]);
    assert_eq!(allowed(&[on(Allow, Read), on(Deny, Describe)]), [Read]);
    assert_eq!(allowed(&[on(Allow, Read), on(Deny, All)]), []);
}

#[test]
fn a_host_is_an_address_or_a_range() {
    for (host, address, expected) in [
        ("10.0.0.1", "10.0.0.1", true),
        ("10.0.0.1", "::ffff:10.0.0.1", true),
        ("10.0.0.1", "10.0.0.11", false),
        ("10.0.0.0/24", "10.0.0.11", true),
        ("10.0.0.0/24", "10.0.1.1", false),
        ("0:0:0:0:0:0:0:1", "::1", true),
        ("localhost", "127.0.0.1", false),
    ] {
        let policy = policy(&[Acl { host: host.into(), ..acl(Allow, "User:*", Read, Literal, "t") }], &[]);
        let caller = Caller::user("ann", address.parse().unwrap());
        assert_eq!(policy.allows(&caller, Read, Resource::Topic("t")), expected, "{host} and {address}");
    }
}

#[test]
fn a_role_reaches_its_users_and_groups_and_no_namesake() {
    let acls = [acl(Allow, "Role:reader", Read, Literal, "*"), acl(Deny, "Group:interns", Read, Prefixed, "pay")];
    let policy = policy(&acls, &[("reader", "User:ann"), ("reader", "Group:staff")]);
    let member = |groups: &[&str]| Caller { groups: groups.iter().map(|it| it.to_string()).collect(), ..user("bob") };
    let reads = |caller: Caller| ["news", "payroll"].map(|topic| policy.allows(&caller, Read, Resource::Topic(topic)));
    assert_eq!([user("ann"), member(&["staff"])].map(reads), [[true; 2]; 2]);
    assert_eq!(reads(member(&["staff", "interns"])), [true, false]);
    assert_eq!([user("reader"), user("staff"), member(&["reader", "ann"])].map(reads), [[false; 2]; 3]);
}

#[test]
fn writing_to_some_topic_takes_an_allowance_that_no_denial_swallows() {
    let on = |permission, pattern, name| acl(permission, "User:ann", Write, pattern, name);
    for (acls, expected) in [
        (vec![], false),
        (vec![on(Allow, Literal, "ab")], true),
        (vec![on(Allow, Literal, "ab"), on(Deny, Prefixed, "a")], false),
        (vec![on(Allow, Prefixed, "a"), on(Deny, Literal, "a"), on(Deny, Prefixed, "ab")], true),
        (vec![on(Allow, Literal, "*"), on(Deny, Prefixed, "a")], true),
        (vec![on(Allow, Prefixed, "a"), on(Deny, Literal, "*")], false),
    ] {
        assert_eq!(policy(&acls, &[]).allows_on_some(&user("ann"), Write, ResourceType::Topic), expected, "{acls:?}");
    }
}

fn any_acl() -> impl Strategy<Value = Acl> {
    let principals = select(&["User:ann", "User:bob", "User:*", "Other:ann"][..]);
    (
        select(&[Allow, Deny][..]),
        principals,
        select(&[Read, Write, All][..]),
        select(&[Literal, Prefixed][..]),
        "[aé*]{1,3}",
    )
        .prop_map(|(permission, principal, operation, pattern, name)| {
            acl(permission, principal, operation, pattern, &name)
        })
}

proptest! {
    #[test]
    fn the_index_agrees_with_reading_every_acl(acls in prop::collection::vec(any_acl(), 0..12), name in "[aé*]{0,4}") {
        let says = |permission| acls.iter().any(|acl| {
            let is_anns = ["User:ann", "User:*"].contains(&acl.principal.as_str());
            acl.permission == permission && is_anns && acl.operation != Write && acl.covers(&name)
        });
        prop_assert_eq!(policy(&acls, &[]).allows(&user("ann"), Read, Resource::Topic(&name)), says(Allow) && !says(Deny));
    }
}

fn entity(parts: &[(&str, Option<&str>)]) -> Entity {
    Entity(parts.iter().map(|&(kind, name)| (kind.into(), name.map(Into::into))).collect())
}

#[test]
fn quotas_have_kafkas_precedence_and_sharing() {
    let (ann, app) = (Some("ann"), Some("app"));
    let levels: [(&[_], _); 8] = [
        (&[(USER, ann), (CLIENT_ID, app)], (ann, app)),
        (&[(USER, ann), (CLIENT_ID, None)], (ann, app)),
        (&[(USER, ann)], (ann, None)),
        (&[(USER, None), (CLIENT_ID, app)], (ann, app)),
        (&[(USER, None), (CLIENT_ID, None)], (ann, app)),
        (&[(USER, None)], (ann, None)),
        (&[(CLIENT_ID, app)], (None, app)),
        (&[(CLIENT_ID, None)], (None, app)),
    ];
    let mut quotas = Quotas::default();
    quotas.extend([(entity(&[(USER, ann), (CLIENT_ID, Some("other"))]), QuotaKind::Produce, 99.0)]);
    assert_eq!(quotas.find(QuotaKind::Produce, "ann", "app"), None);
    for (level, (parts, shared_by)) in levels.into_iter().enumerate().rev() {
        quotas.extend([(entity(parts), QuotaKind::Produce, level as f64)]);
        let found = quotas.find(QuotaKind::Produce, "ann", "app").unwrap();
        assert_eq!((found.rate, (found.user, found.client)), (level as f64, shared_by));
    }
    assert_eq!(quotas.find(QuotaKind::Fetch, "ann", "app"), None);
}

#[test]
fn an_address_has_its_quota_in_any_spelling() {
    let mut quotas = Quotas::default();
    quotas.extend([(entity(&[(IP, Some("0:0:0:0:0:0:0:1"))]), QuotaKind::Connect, 5.0)]);
    assert_eq!(["::1", "::2"].map(|ip| quotas.find(QuotaKind::Connect, "", ip).map(|it| it.rate)), [Some(5.0), None]);
}
