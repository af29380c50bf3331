//! What an agent does. Each service joins the rules of `pure` to the stores of `io`.

pub mod access;
pub mod backup;
pub mod clients;
pub mod cluster;
pub mod coordinator;
pub mod doctor;
pub mod import;
pub mod journal;
pub mod login;
pub mod offsets_topic;
pub mod read;
pub mod registry;
pub mod restore;
pub mod upkeep;
pub mod usage;
pub mod write;
