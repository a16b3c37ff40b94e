//! Slow, obviously right oracles and seeded generators, shared by the tests that cross crates.
