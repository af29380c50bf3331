//! The kinds of rows, documents, groups and peer calls.
//!
//! A variant's position is its stored tag, so add a new variant at the end, with the newest format. Never reuse a tag.

use serde::{Deserialize, Serialize};

use super::v1::ids::TopicId;
use super::v1::rows::RegistryKey;
use super::v2::registry::RegistryKeyV2;
use super::{Since, Version};

macro_rules! growing {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident $(($payload:ty))? since $version:ident,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* $variant $(($payload))?,)*
        }

        impl Since for $name {
            fn since(&self) -> Version {
                match self {
                    $($name::$variant { .. } => Version::$version,)*
                }
            }
        }

        #[cfg(test)]
        impl $name {
            /// Each variant's format, in the order of their tags.
            pub const VERSIONS: &[Version] = &[$(Version::$version),*];
        }
    };
}

growing! {
    /// A row's key is its kind, and then its key in that kind's table.
    #[derive(Copy)]
    pub enum RowKind {
        Header since V1,
        Writer since V1,
        Topic since V1,
        Partition since V1,
        Producer since V1,
        Document since V1,
        Group since V1,
        GroupMember since V1,
        GroupOffset since V1,
        PendingOffsets since V1,
        TransactionalId since V1,
        Transaction since V1,
        DeletedTopic since V2,
        Holes since V2,
        SharePartition since V2,
        ImportedTopic since V2,
        CopyProgress since V2,
        IcebergTable since V2,
        RetainedTopic since V2,
    }
}

growing! {
    pub enum DocumentKey {
        /// Exists exactly while its topic does.
        TopicConfig(TopicId) since V1,
        /// Defaults for every topic, under their broker names.
        ClusterConfig since V1,
        /// A user's salted passwords.
        User(String) since V1,
        /// One of the documents over which ACLs, role bindings and quotas are spread by hash.
        Rules(u8) since V1,
        Registry(RegistryKey) since V1,
        /// The configs of the group with this id, whether or not it exists.
        GroupConfig(String) since V2,
        RegistryV2(RegistryKeyV2) since V2,
        /// What the operator has asked of an import, by the name of its source.
        Import(String) since V2,
        /// What that import last found on its source.
        ImportReport(String) since V2,
        /// All subscriptions to client metrics. A field is named by its subscription, a slash and its config.
        ClientMetrics since V2,
    }
}

growing! {
    /// The protocol that a group uses. It is the first field in the head of the group's snapshot.
    #[derive(Copy, Default)]
    pub enum GroupKind {
        #[default]
        Classic since V1,
        Consumer since V1,
        Share since V2,
    }
}

growing! {
    /// What a call on the peer port is about. The payload of a released kind must not change, because agents of two
    /// releases call each other during an upgrade. A new payload needs a new kind.
    #[derive(Copy)]
    pub enum PeerCallKind {
        /// Answered by the port itself, to show that the peer still runs.
        Ping since V1,
        /// A request for a group that the peer owns.
        Group since V1,
        /// Whether the peer can reach the metadata store.
        Reach since V1,
        /// Part of a recent object, from the agent that caches that part for the zone.
        Chunk since V1,
        /// Inline batches, from their writer or from the agent that gets them for the zone.
        Attached since V2,
        /// A request for a share group that the peer owns.
        Share since V2,
        /// Like `Chunk`, but only some of its bytes are wanted.
        ChunkPart since V2,
        /// Who has used the peer lately, and who is connected to it.
        Usage since V2,
    }
}
