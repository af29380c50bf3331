//! The numbers by which Kafka's requests name resource types, patterns, operations and permissions.

use clap::ValueEnum;

/// In a filter, this matches every type, pattern, operation or permission.
pub const ANY: i8 = 1;

/// The variant that has this number, if Virga has it.
pub fn numbered<T: ValueEnum + Copy>(number: i8, number_of: fn(T) -> i8) -> Option<T> {
    T::value_variants().iter().copied().find(|variant| number_of(*variant) == number)
}
