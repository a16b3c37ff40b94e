//! Slow, obviously right oracles and seeded generators, shared by the tests that cross crates.

pub mod damage;
pub mod earley;
pub mod generate;
pub mod grammar;
pub mod sampling;
