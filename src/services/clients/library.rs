//! The client libraries that need to hear of a departed agent in a way of their own.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Librdkafka,
    FranzGo,
}

impl Library {
    /// By what ApiVersions says. Bindings of librdkafka give their own name, and mention it in the version.
    pub fn named(name: &str, version: &str) -> Option<Library> {
        if name.starts_with("confluent-kafka") || [name, version].iter().any(|text| text.contains("rdkafka")) {
            return Some(Library::Librdkafka);
        }
        (name == "kgo").then_some(Library::FranzGo)
    }
}
