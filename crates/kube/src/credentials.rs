//! Reads the token, password and client certificate that a kubeconfig holds or names.
//!
//! kube-client's `auth_layer` is not used. It keeps the line end of a token file, which then fails every request, and
//! it panics on a token that is no valid header, which a tenant can supply. It prefers a token to the file beside it,
//! where kubectl prefers the file. It reads certificate files only once.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use kube::config::{AuthInfo, AuthProviderConfig};
use secrecy::ExposeSecret;

use crate::error::CredentialsError;

/// What proves to a server who the client is.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
}

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub(crate) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Identity {
    /// Fails if there is only one of the two.
    pub fn from_parts(certificate: Option<Vec<u8>>, key: Option<Vec<u8>>) -> Result<Option<Self>, CredentialsError> {
        match (certificate, key) {
            (Some(certificate), Some(key)) => Ok(Some(Self { certificate, key })),
            (None, None) => Ok(None),
            _ => Err(CredentialsError::IncompleteIdentity),
        }
    }
}

impl Credentials {
    /// The credentials that need no plugin.
    pub fn read(user: &AuthInfo) -> Result<Self, CredentialsError> {
        let certificate_data = user.client_certificate_data.as_deref();
        let certificate = data_or_file("client certificate", certificate_data, user.client_certificate.as_deref())?;
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let key = data_or_file("client key", key_data, user.client_key.as_deref())?;
        let identity = Identity::from_parts(certificate, key)?;

        Ok(Self { authorization: authorization(user)?, identity })
    }
}

/// Whether any of a user's credentials are in files, which may be replaced.
pub(crate) fn names_files(user: &AuthInfo) -> bool {
    user.token_file.is_some() || user.client_certificate.is_some() || user.client_key.is_some()
}

fn authorization(user: &AuthInfo) -> Result<Option<HeaderValue>, CredentialsError> {
    if let Some(token) = token(user)? {
        return bearer(&token).map(Some);
    }
    if let Some(provider) = &user.auth_provider {
        return bearer(provider_token(provider)?).map(Some);
    }
    if let Some(name) = &user.username {
        let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
        return basic(name, password).map(Some);
    }
    Ok(None)
}

/// As in kubectl, the file wins, and the token beside it serves while the file cannot be read.
fn token(user: &AuthInfo) -> Result<Option<String>, CredentialsError> {
    let inline = user.token.as_ref().map(|token| token.expose_secret().to_owned());
    let Some(file) = &user.token_file else { return Ok(inline) };
    match read_file("token", file) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into())),
        Err(_) if inline.is_some() => Ok(inline),
        Err(error) => Err(error),
    }
}

/// The token that an `auth-provider` has left in the kubeconfig. Rondo runs no provider.
fn provider_token(provider: &AuthProviderConfig) -> Result<&String, CredentialsError> {
    let token = provider.config.get("id-token").or_else(|| provider.config.get("access-token"));
    token.ok_or_else(|| CredentialsError::ProviderWithoutToken(provider.name.clone()))
}

fn data_or_file(
    what: &'static str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, CredentialsError> {
    if let Some(data) = data {
        let unfolded: String = data.split_whitespace().collect();
        return BASE64_STANDARD.decode(unfolded).map(Some).map_err(|_| CredentialsError::NotBase64 { what });
    }
    file.map(|file| read_file(what, file)).transpose()
}

fn read_file(what: &'static str, file: &str) -> Result<Vec<u8>, CredentialsError> {
    std::fs::read(file).map_err(|cause| CredentialsError::UnreadableFile { what, file: file.into(), cause })
}

pub(crate) fn bearer(token: &str) -> Result<HeaderValue, CredentialsError> {
    secret_header(format!("Bearer {}", token.trim()))
}

pub(crate) fn basic(name: &str, password: &str) -> Result<HeaderValue, CredentialsError> {
    secret_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
}

fn secret_header(text: String) -> Result<HeaderValue, CredentialsError> {
    let mut value = HeaderValue::try_from(text).map_err(|_| CredentialsError::InvalidToken)?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn header(user: Value) -> Result<String, String> {
        let header = authorization(&serde_json::from_value(user).unwrap()).map_err(|error| error.to_string())?;
        Ok(header.unwrap().to_str().unwrap().into())
    }

    #[test]
    fn a_token_comes_before_a_providers_token_and_that_before_a_password() {
        let provider = json!({"name": "oidc", "config": {"id-token": "provided"}});
        assert_eq!(header(json!({"token": "own\n", "auth-provider": provider})).unwrap(), "Bearer own");
        assert_eq!(header(json!({"username": "ann", "auth-provider": provider})).unwrap(), "Bearer provided");
        assert_eq!(header(json!({"username": "ann"})).unwrap(), "Basic YW5uOg==");
    }

    #[test]
    fn a_broken_token_is_an_error_that_does_not_show_it() {
        let error = header(json!({"token": "hunter\n2"})).unwrap_err();
        assert_eq!(error, "its token has a line end or control character inside");
    }
}
