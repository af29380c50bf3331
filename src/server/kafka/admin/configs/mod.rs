//! Requests about configs. The rules are in `crate::pure::config`.

mod alter_configs;
mod change;
mod describe_configs;
mod incremental_alter_configs;
mod list_config_resources;
pub mod resource;
mod settings;
