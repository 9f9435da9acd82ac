//! The environment variables that a local program may not be given.
//!
//! Variables come from the Composition's author, who must not choose what the Synthesizer's command runs.

/// The variables that make a loader, shell, interpreter or common tool run other code. A `*` stands for any ending.
///
/// Whole families such as `NODE_*` are not refused, since `NODE_COUNT` is a fair name for a setting.
const REFUSED: &[&str] = &[
    "PATH HOME TMPDIR XDG_* LD_* DYLD_* GCONV_PATH GLIBC_TUNABLES LOCPATH NLSPATH",
    "OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES",
    "ENV BASH_ENV BASHOPTS SHELLOPTS CDPATH IFS PS4 SHELL ZDOTDIR FPATH BROWSER EDITOR VISUAL PAGER",
    "NODE_OPTIONS NODE_PATH NODE_COMPILE_CACHE NPM_CONFIG_* npm_config_* YARN_* BUN_* DENO_*",
    "PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONINSPECT PYTHONWARNINGS PYTHONBREAKPOINT PYTHONUSERBASE PYTHONPLATLIBDIR",
    "PYTHONPYCACHEPREFIX PYTHONEXECUTABLE PYTHON_PRESITE VIRTUAL_ENV PIP_* UV_*",
    "PERL5* PERLLIB RUBYOPT RUBYLIB GEM_HOME GEM_PATH BUNDLE_GEMFILE LUA_* PHPRC PHP_INI_SCAN_DIR AWKPATH AWKLIBPATH",
    "JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS JAVA_OPTS JAVA_HOME CLASSPATH DOTNET_STARTUP_HOOKS CORECLR_*",
    "GOFLAGS GOROOT GOENV GOTOOLCHAIN RUSTC* RUSTFLAGS CARGO_* KUBECONFIG HELM_PLUGINS KUSTOMIZE_PLUGIN_HOME",
    "GIT_CONFIG* GIT_SSH GIT_SSH_COMMAND GIT_EXEC_PATH GIT_ASKPASS GIT_PROXY_COMMAND GIT_TEMPLATE_DIR SSH_ASKPASS",
];

/// The names of the variables that would change what is executed, as one regular expression.
pub fn refused_names() -> String {
    format!("^({})$", REFUSED.join(" ").replace(' ', "|").replace('*', ".*"))
}

/// Why a variable is refused, if it is.
pub(super) fn reason_to_refuse(name: &str, value: &str) -> Option<&'static str> {
    if !is_well_formed(name) {
        return Some("a name must be letters, digits and underscores, and not start with a digit");
    }
    if changes_what_is_executed(name) {
        return Some("it would change what is executed");
    }
    if value.contains('\0') {
        return Some("its value holds a NUL character");
    }
    None
}

fn is_well_formed(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn changes_what_is_executed(name: &str) -> bool {
    let mut patterns = REFUSED.iter().flat_map(|line| line.split(' '));
    patterns.any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    })
}
