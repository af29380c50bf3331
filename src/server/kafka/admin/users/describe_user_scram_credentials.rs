//! DescribeUserScramCredentials, v0.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{DuplicateResource, ResourceNotFound};
use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult as Described,
};
use kafka_protocol::messages::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};

use super::MECHANISMS;
use crate::pure::ledger::Ledger;
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;
use crate::services::login::users;

impl Serve for DescribeUserScramCredentialsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeUserScramCredentialsResponse {
        let asked = Vec::from_iter(self.users.iter().flatten().map(|user| user.name.as_str()));
        match describe_all(call, &asked).await {
            Ok(results) => DescribeUserScramCredentialsResponse::default().with_results(results),
            Err(refusal) => self.refuse(&refusal, call.version),
        }
    }
}

async fn describe_all(call: &Call<'_>, asked: &[&str]) -> Result<Vec<Described>, Refusal> {
    call.broker.journal.catch_up_to(call.arrived).await?;
    let ledger = call.broker.journal.ledger();
    let repeated = repeats::among(asked.iter().copied());
    let names: BTreeSet<_> =
        if asked.is_empty() { users::names(&ledger).collect() } else { asked.iter().copied().collect() };
    let results = names.into_iter().map(|name| {
        let result = if repeated.contains(&name) {
            refused(&Refusal::new(DuplicateResource, "the request names this user twice"))
        } else {
            describe(&ledger, name)
        };
        result.with_user(name.to_owned().into())
    });
    Ok(results.collect())
}

fn describe(ledger: &Ledger, user: &str) -> Described {
    let credentials = Vec::from_iter(MECHANISMS.iter().filter_map(|&(mechanism, hash)| {
        let iterations = users::credential(ledger, user, hash)?.iterations as i32;
        Some(CredentialInfo::default().with_mechanism(mechanism).with_iterations(iterations))
    }));
    if credentials.is_empty() {
        return refused(&Refusal::new(ResourceNotFound, "there is no such user"));
    }
    Described::default().with_credential_infos(credentials)
}

fn refused(refusal: &Refusal) -> Described {
    Described::default().with_error_code(refusal.code()).with_error_message(refusal.message())
}
