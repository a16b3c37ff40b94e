//! The cfgzip runtime.
#![no_std]
