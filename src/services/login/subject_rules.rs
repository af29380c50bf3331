//! Kafka's `ssl.principal.mapping.rules`: from a certificate's subject to a user.

use std::str::FromStr;

use super::rewrite::{Case, Pattern, Substitution, split_rules};

const RULE: &str = r"DEFAULT|RULE:(?<pattern>(?:\\.|[^\\/])*)/(?<replacement>(?:\\.|[^\\/])*)/(?<case>[LU]?)";

#[derive(Clone)]
pub struct SubjectRules(Vec<Rule>, String);

#[derive(Clone)]
enum Rule {
    /// The subject as it is.
    Default,
    Rewrite(Pattern, Substitution, Case),
}

impl FromStr for SubjectRules {
    type Err = String;

    fn from_str(text: &str) -> Result<SubjectRules, String> {
        let rules =
            split_rules(RULE, text).ok_or("write DEFAULT or RULE:PATTERN/REPLACEMENT/[L|U], separated by commas")?;
        let rules = rules.iter().map(|rule| {
            let Some(pattern) = rule.name("pattern").map(|pattern| pattern.as_str()) else { return Ok(Rule::Default) };
            let substitution = Substitution::new(pattern, &rule["replacement"], true)?;
            Ok(Rule::Rewrite(Pattern::new(pattern)?, substitution, Case::of(&rule["case"])))
        });
        rules.collect::<Result<_, _>>().map(|rules| SubjectRules(rules, text.to_owned()))
    }
}

impl SubjectRules {
    /// As they were written.
    pub fn text(&self) -> &str {
        &self.1
    }

    /// By the first rule that matches.
    pub fn user(&self, subject: &str) -> Option<String> {
        let user = self.0.iter().find_map(|rule| match rule {
            Rule::Default => Some(subject.into()),
            Rule::Rewrite(pattern, substitution, case) => {
                pattern.matches(subject).then(|| case.apply(&substitution.apply(subject)))
            }
        });
        user.filter(|user| !user.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_names_the_user() {
        let several = "RULE:^CN=(.*?),OU=Apps.*$/$1/L, RULE:^CN=(.*?),O=(.*?)$/$1_at_$2/U ,DEFAULT";
        for (rules, subject, user) in [
            (several, "CN=Billing,OU=Apps,O=Acme", Some("billing")),
            (several, "CN=ann,O=Acme", Some("ANN_AT_ACME")),
            (several, "O=Acme", Some("O=Acme")),
            ("RULE:CN=ann/root/", "CN=ann,O=Acme", None),
            ("RULE:CN=a|CN=b/root/", "CN=ab", None),
            (r"RULE:^CN=(\w+)\/(\w+)$/$2\/$10\$/", "CN=a/b", Some("b/a0$")),
            ("RULE:^CN=(?<name>.*)$/${name}$7/", "CN=ann", Some("ann$7")),
            ("RULE:^CN=(.*)$/$1/", "CN=", None),
            ("DEFAULT", "", None),
        ] {
            assert_eq!(rules.parse::<SubjectRules>().unwrap().user(subject).as_deref(), user, "{rules} on {subject}");
        }
    }

    #[test]
    fn a_mistyped_rule_is_an_error() {
        for rules in ["", "default", "RULE:a/b", "RULE:(/b/", "RULE:a/b/X", "DEFAULT DEFAULT", "RULE:a)(b/c/"] {
            assert!(rules.parse::<SubjectRules>().is_err(), "{rules}");
        }
    }
}
