//! The functions that an expression may call.

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, extensions};

use super::{cost, quantity};

pub static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for library in [
        extensions::strings,
        extensions::lists,
        extensions::math,
        quantity::declare,
        cost::declare,
    ] {
        environment
            .add_extension(library)
            .expect("the libraries declare distinct functions");
    }
    Arc::new(environment)
});

pub fn empty_context<'v>() -> Context<'v, 'v> {
    Context::with_env(ENVIRONMENT.clone())
}
