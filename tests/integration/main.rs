//! Tests that use Virga as its users do: the real binary, over sockets. `tests/run` runs them all.

mod admin;
mod api;
mod applications;
mod authorization;
mod backup;
mod clients;
mod clouds;
mod commands;
mod console;
mod database;
mod deploy;
mod differential;
mod doctor;
mod faults;
mod groups;
mod health;
mod import;
mod install;
mod interfaces;
mod log;
mod login;
mod manual;
mod monitoring;
mod process;
mod schemas;
mod shares;
mod storage;
mod support;
#[cfg(feature = "tables")]
mod tables;
mod transactions;
mod upgrades;
mod usage;
mod zones;
