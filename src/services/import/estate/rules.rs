//! Copies ACLs and quotas, whether or not ACLs are enforced yet, and finds the users who could not log in here.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use super::Pass;
use crate::pure::acl::quota::{CLIENT_ID, Entity, IP, QuotaKind, USER};
use crate::pure::acl::{Acl, Caller, Edit, Rule};
use crate::services::access::EditError;
use crate::services::import::Imports;
use crate::services::import::client::Admin;
use crate::services::import::plan::Findings;
use crate::services::login::users;

/// Rules by their encoding, each with its value.
type Rules = BTreeMap<String, String>;

impl Imports {
    pub(in crate::services::import) async fn copy_rules(
        &self,
        admin: &mut Admin,
        pass: Pass,
    ) -> anyhow::Result<[(&'static str, Findings); 3]> {
        let (mut acls, mut quotas, mut edits) = (Findings::default(), Findings::default(), Vec::new());
        let (mark, stored) = (format!("import:{}", admin.source.name), self.parts.access.stored_rules());
        let mut principals = BTreeSet::new();
        match admin.acls().await? {
            Ok(None) => {}
            Ok(Some(described)) => {
                principals.extend(described.iter().flatten().filter_map(user_with_password));
                edits.extend(acl_edits(described, &stored, &mark, &mut acls));
            }
            Err(why) => acls.problems.push(format!("none is copied, and groups may be hidden too: {why}")),
        }
        match admin.quotas().await? {
            Ok(described) => edits.extend(described.into_iter().filter_map(|(entity, name, rate)| {
                let edit = quota_edit(&entity, &name, rate);
                quotas.count += usize::from(edit.is_some());
                quotas
                    .problems
                    .extend(edit.is_none().then(|| format!("{entity}: Virga has no such quota as {name}={rate}")));
                edit.filter(|edit| stored.get(&edit.rule.encode()) != edit.value.as_ref())
            })),
            Err(why) => quotas.problems.push(format!("none is copied: {why}")),
        }
        if pass != Pass::Dry && !edits.is_empty() {
            match self.parts.access.edit(&Caller::user(mark, Ipv4Addr::LOCALHOST.into()), edits).await {
                Err(full @ EditError::Full) => acls.problems.push(format!("no change is copied: {full}")),
                outcome => outcome?,
            }
        }
        Ok([("acls", acls), ("quotas", quotas), ("users", self.find_users(admin, principals).await?)])
    }

    /// No broker gives out passwords. It lists its SCRAM users, and its ACLs are the only trace of those who use PLAIN.
    async fn find_users(&self, admin: &mut Admin, mut names: BTreeSet<String>) -> anyhow::Result<Findings> {
        let mut problems = Vec::new();
        match admin.scram_users().await? {
            Ok(listed) => names.extend(listed),
            Err(why) => problems.push(format!("the SCRAM users are not known: {why}")),
        }
        let all = names.len();
        users::names(&self.parts.journal.ledger()).for_each(|present| _ = names.remove(present));
        problems.extend(names.iter().map(|name| format!("{name}: has no password here; see `virga user import`")));
        Ok(Findings { count: all - names.len(), problems })
    }
}

/// A copied ACL is stored with its import's `mark` as its value, where others have none. So one that is revoked on the
/// source is removed here, and one that was made here never is.
fn acl_edits(described: Vec<Result<Acl, String>>, stored: &Rules, mark: &str, findings: &mut Findings) -> Vec<Edit> {
    let mut wanted = BTreeMap::new();
    for acl in described {
        let valid = |rule: Rule| rule.validate().map_err(|why| format!("{rule}: {why}")).map(|()| rule);
        match acl.map(Rule::Acl).and_then(valid) {
            Ok(rule) => _ = wanted.insert(rule.encode(), rule),
            Err(why) => findings.problems.push(why),
        }
    }
    findings.count = wanted.len();
    let revoked = stored.iter().filter(|(name, value)| *value == mark && !wanted.contains_key(*name));
    let mut edits = Vec::from_iter(revoked.filter_map(|(name, _)| Rule::decode(name)).map(Edit::remove));
    let new = wanted.into_iter().filter(|(name, _)| !stored.contains_key(name));
    edits.extend(new.map(|(_, rule)| Edit { rule, value: Some(mark.into()) }));
    edits
}

/// `None` for a quota that Virga would not enforce.
fn quota_edit(entity: &Entity, name: &str, rate: f64) -> Option<Edit> {
    let kind = QuotaKind::ALL.into_iter().find(|kind| kind.name() == name)?;
    let types: &[&str] = if kind == QuotaKind::Connect { &[IP] } else { &[USER, CLIENT_ID] };
    let fits = !entity.0.is_empty() && entity.0.keys().all(|it| types.contains(&it.as_str()));
    let rule = Rule::Quota(entity.clone(), kind);
    (fits && rate.is_finite() && rate > 0.0 && rule.validate().is_ok())
        .then(|| Edit { rule, value: Some(rate.to_string()) })
}

/// A name with `=` in it is a certificate's subject.
fn user_with_password(acl: &Acl) -> Option<String> {
    acl.principal
        .strip_prefix("User:")
        .filter(|name| !["*", "ANONYMOUS"].contains(name) && !name.contains('='))
        .map(Into::into)
}
