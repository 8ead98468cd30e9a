//! What a registry is told about who pulls.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A user's name and password or token for one registry.
///
/// A client reads them and sends them with its request, since a daemon cannot see the client's
/// environment. `Debug` hides the password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    /// The user's name.
    pub username: String,
    /// The password, or an access token in its place.
    pub password: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("username", &self.username).finish_non_exhaustive()
    }
}

#[cfg(feature = "oci")]
mod docker {
    use std::path::Path;
    use std::{fs, io};

    use docker_credential::{CredentialRetrievalError, DockerCredential};

    use super::Credentials;
    use crate::{ImageError, Reference};

    /// The key under which Docker files its own registry.
    const DOCKER_HUB: &str = "https://index.docker.io/v1/";

    impl Credentials {
        /// Looks a registry up in the user's own Docker `config.json`, running the credential
        /// helper that it names, if any. A missing file or entry gives `None`.
        ///
        /// # Errors
        /// [`ImageError::Credentials`] if the file or its entry is malformed.
        pub fn from_docker_config(
            path: &Path,
            reference: &Reference,
        ) -> Result<Option<Self>, ImageError> {
            match fs::read(path) {
                Ok(config) => look_up(&config, reference),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(unusable(reference, format!("{}: {error}", path.display()))),
            }
        }

        /// Looks a registry up in the `.dockerconfigjson` of a Kubernetes pull secret. A secret
        /// may be a stranger's, so helpers that it names are not run.
        ///
        /// # Errors
        /// [`ImageError::Credentials`] if the secret or its entry is malformed.
        pub fn from_pull_secret(
            json: &[u8],
            reference: &Reference,
        ) -> Result<Option<Self>, ImageError> {
            let config: serde_json::Value = serde_json::from_slice(json)
                .map_err(|_| unusable(reference, "the pull secret is not JSON"))?;
            look_up(
                serde_json::json!({ "auths": config["auths"] }).to_string().as_bytes(),
                reference,
            )
        }
    }

    fn look_up(config: &[u8], reference: &Reference) -> Result<Option<Credentials>, ImageError> {
        let server = match reference.registry() {
            "docker.io" => DOCKER_HUB,
            other => other,
        };
        match docker_credential::get_credential_from_reader(config, server) {
            Ok(DockerCredential::UsernamePassword(username, password)) => {
                Ok(Some(Credentials { username, password }))
            }
            Ok(DockerCredential::IdentityToken(_)) => Err(unusable(
                reference,
                "identity tokens are not supported; sign in with a password or an access token",
            )),
            // A helper also fails when it merely has no entry, and the image may be public.
            Err(
                CredentialRetrievalError::NoCredentialConfigured
                | CredentialRetrievalError::HelperFailure { .. },
            ) => Ok(None),
            Err(error) => Err(unusable(reference, error)),
        }
    }

    fn unusable(reference: &Reference, reason: impl ToString) -> ImageError {
        ImageError::Credentials {
            registry: reference.registry().to_owned(),
            reason: reason.to_string(),
        }
    }
}
