//! Kafka's `sasl.kerberos.principal.to.local.rules`: from a Kerberos principal to a user.

use std::str::FromStr;

use crate::services::login::rewrite::{Case, Pattern, Substitution, split_rules};

const RULE: &str = concat!(
    r"DEFAULT|RULE:\[(?<parts>[12]):(?<format>[^\]]*)\](?:\((?<filter>[^)]*)\))?",
    r"(?:s/(?<pattern>[^/]*)/(?<replacement>[^/]*)/(?<repeats>g)?)?/?(?<case>[LU]?)"
);

pub struct Rules(Vec<Rule>);

enum Rule {
    /// The first part of a name in the service's own realm.
    Default,
    Rewrite {
        parts: usize,
        format: String,
        filter: Option<Pattern>,
        substitution: Option<Substitution>,
        case: Case,
    },
}

impl FromStr for Rules {
    type Err = String;

    fn from_str(text: &str) -> Result<Rules, String> {
        let rules = split_rules(RULE, text)
            .ok_or("write DEFAULT or RULE:[PARTS:FORMAT](FILTER)s/PATTERN/REPLACEMENT/, separated by commas")?;
        let rules = rules.iter().map(|rule| {
            let part = |name| rule.name(name).map(|part| part.as_str());
            let Some(parts) = part("parts").and_then(|parts| parts.parse().ok()) else { return Ok(Rule::Default) };
            let substitution = |pattern| Substitution::new(pattern, &rule["replacement"], part("repeats").is_some());
            Ok(Rule::Rewrite {
                parts,
                format: rule["format"].into(),
                filter: part("filter").map(Pattern::new).transpose()?,
                substitution: part("pattern").map(substitution).transpose()?,
                case: Case::of(&rule["case"]),
            })
        });
        rules.collect::<Result<_, _>>().map(Rules)
    }
}

impl Rules {
    /// By the first rule that matches.
    pub fn user(&self, principal: &str, own_realm: &str) -> Option<String> {
        // An escaped separator would be split in the wrong place.
        let (name, realm) = principal.split_once('@').filter(|_| !principal.contains('\\'))?;
        let fields = Vec::from_iter([realm].into_iter().chain(name.split('/')));
        let user = self.0.iter().find_map(|rule| match rule {
            Rule::Default => (realm == own_realm && fields.len() <= 3).then(|| fields[1].into()),
            Rule::Rewrite { parts, format, filter, substitution, case } => {
                let text = fill(format, &fields).filter(|_| fields.len() == parts + 1)?;
                filter.as_ref().is_none_or(|filter| filter.matches(&text)).then(|| {
                    case.apply(&substitution.as_ref().map_or(text.clone(), |substitution| substitution.apply(&text)))
                })
            }
        });
        user.filter(|user| !user.is_empty() && !user.contains(['/', '@']))
    }
}

/// Puts the fields in place of `$0`, `$1` and `$2`.
fn fill(format: &str, fields: &[&str]) -> Option<String> {
    let mut pieces = format.split('$');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let (number, rest) = piece.split_at_checked(1)?;
        text.extend([fields.get(number.parse::<usize>().ok()?)?, rest]);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn principals_become_users() {
        let several = r"RULE:[1:$1@$0](.*@PARTNER)s/@.*/-guest//L, RULE:[2:$1.$2](app\..*)s/\./_/g, DEFAULT";
        for (rules, principal, user) in [
            (several, "ann@HOME", Some("ann")),
            (several, "ann/laptop@HOME", Some("ann")),
            (several, "Bob@PARTNER", Some("bob-guest")),
            (several, "app/a.b@ELSEWHERE", Some("app_a_b")),
            (several, "ann@ELSEWHERE", None),
            (several, r"ann\/x@HOME", None),
            ("RULE:[1:$1@$0]", "ann@HOME", None),
            ("RULE:[1:$1]/U", "ann@HOME", Some("ANN")),
        ] {
            assert_eq!(rules.parse::<Rules>().unwrap().user(principal, "HOME").as_deref(), user, "{principal}");
        }
        assert!("RULE:[3:$1]".parse::<Rules>().is_err());
    }
}
