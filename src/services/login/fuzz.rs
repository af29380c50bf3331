//! A stranger's two SCRAM messages, with a line feed between them.

use super::scram::Opening;
use super::{Credential, Hash};
use crate::testing::fuzz::Target;

pub const LOGINS: Target = Target { name: "logins", run, examples };

fn run(input: &[u8]) -> bool {
    thread_local! {
        static CREDENTIAL: Credential = Credential::from_password(Hash::Sha256, 4096, b"salt".to_vec(), b"secret");
    }
    let mut messages = input.splitn(2, |byte| *byte == b'\n');
    let Some(opening) = messages.next().and_then(Opening::parse) else { return false };
    CREDENTIAL.with(|credential| {
        let (challenge, _) = opening.challenge(credential, "ours");
        assert_eq!(
            challenge.verify(credential, messages.next().unwrap_or_default()),
            None,
            "nobody knows the password"
        );
    });
    true
}

fn examples() -> Vec<Vec<u8>> {
    let proof = format!("p={}=", "A".repeat(43));
    let examples =
        [format!("n,,n=a=2Cb,r=x\nc=biws,r=xours,{proof}"), format!("y,a=ann,n=ann,r=x,e=1\nc=,r=xours,{proof}")];
    examples.map(String::into_bytes).into()
}
