//! What a [`crate::Runner`] is told beyond its [`crate::Settings`], whose fields are fixed.

/// Looks up an environment variable for the client of a server.
pub type Variables = fn(&str) -> Option<String>;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// The share of reused results that are made again and compared, in percent.
    pub verify: u8,
    /// Whether preambles instantiate the templates that their inline functions need.
    pub eager: bool,
    /// Whether a step that can go to the farm does, even if it would end sooner here.
    pub always_remote: bool,
    pub cache_variables: Variables,
    pub farm_variables: Variables,
}

impl Default for Options {
    fn default() -> Self {
        let variables: Variables = |name| std::env::var(name).ok();
        Self {
            verify: 0,
            eager: false,
            always_remote: false,
            cache_variables: variables,
            farm_variables: variables,
        }
    }
}
