//! The variables come from the composition's author, who must not choose what the synthesizer's command runs.

/// What makes a loader, shell, interpreter or common tool run other code. A `*` stands for any ending.
///
/// Whole families such as `NODE_*` are not refused, since `NODE_COUNT` is a fair name for a setting.
const REFUSED: &[&str] = &[
    "PATH HOME TMPDIR XDG_* LD_* DYLD_* GCONV_PATH GLIBC_TUNABLES LOCPATH NLSPATH OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES",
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
pub(super) fn objection(name: &str, value: &str) -> Option<&'static str> {
    let well_formed =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let fits = |pattern: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
    if !well_formed {
        Some("a name must be letters, digits and underscores, and not start with a digit")
    } else if REFUSED.iter().flat_map(|line| line.split(' ')).any(fits) {
        Some("it would change what is executed")
    } else {
        value.contains('\0').then_some("its value holds a NUL character")
    }
}
