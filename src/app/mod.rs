//! The program: its commands and settings, and the wiring of an agent's parts.

pub mod agent;
pub mod cli;
