//! The `cfgzip` command.

fn main() {}
