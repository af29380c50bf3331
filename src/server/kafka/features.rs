//! Kafka's feature levels, by which clients and tools learn what a cluster can do. Each release of Virga fixes them.

pub const FEATURES: &[(&str, i16)] = &[
    // Groups may use the consumer protocol.
    ("group.version", 1),
    // Tools show this as the cluster's release. It stands for 4.1, whose requests are served.
    ("metadata.version", 27),
    // Share groups, with dead letters.
    ("share.version", 2),
    // Producers may follow KIP-890.
    ("transaction.version", 2),
];

/// Clients use the features of whichever agent gives the highest epoch, so this must rise whenever the levels change.
pub const EPOCH: i64 = 2;

/// A feature that is not listed is off.
pub fn level(name: &str) -> i16 {
    FEATURES.iter().find(|(feature, _)| *feature == name).map_or(0, |(_, level)| *level)
}
