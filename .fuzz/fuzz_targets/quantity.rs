#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| afflint::fuzzing::quantity(text));
