//! A cache in Redis, or in a server that speaks its protocol.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisConnectionInfo, RedisError};

use crate::error::{Attempt, Problem};
use crate::net::{Address, Meter, Tls};
use crate::settings::ServerSettings;

pub(super) struct Redis {
    address: Address,
    login: RedisConnectionInfo,
    meter: Meter,
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl Redis {
    pub(super) fn new(settings: &mut ServerSettings, meter: Meter) -> Attempt<Self> {
        let tls = (settings.url.scheme() == "rediss").then(|| Tls::new(settings, None)).transpose()?;
        let address = Address::tcp(&settings.url, 6379, tls)?;
        let database: u16 = match settings.path().trim_matches('/') {
            "" => 0,
            number => number.parse().map_err(|_| Problem::new("a Redis URL's path is a database number"))?,
        };
        let mut login = RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
        let (user, password) = settings.login().unwrap_or_default();
        let password = Some(password).filter(|given| !given.is_empty());
        match password.or_else(|| settings.secret_variable("REDISCLI_AUTH")) {
            Some(password) if user.is_empty() => login = login.set_password(password),
            Some(password) => login = login.set_username(user).set_password(password),
            None if user.is_empty() => {}
            None => {
                return Err(Problem::new(
                    "a Redis user needs a password; write redis://[USER]:PASSWORD@HOST",
                ));
            }
        }
        Ok(Self { address, login, meter, connection: Mutex::default() })
    }

    pub(super) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        self.query(redis::cmd("GET").arg(format!("fatcc/{key}"))).await
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        self.query(redis::cmd("SET").arg(format!("fatcc/{key}")).arg(&bytes[..])).await
    }

    async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Attempt<T> {
        let shared = self.shared().clone();
        let mut connection = match shared {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        command.query_async(&mut connection).await.map_err(problem).inspect_err(|_| *self.shared() = None)
    }

    async fn connect(&self) -> Attempt<MultiplexedConnection> {
        let socket = self.address.connect(&self.meter).await?;
        // The meter decides when to give up.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let (connection, driver) =
            MultiplexedConnection::new_with_config(&self.login, socket, config).await.map_err(problem)?;
        tokio::spawn(driver);
        Ok(self.shared().get_or_insert(connection).clone())
    }

    fn shared(&self) -> MutexGuard<'_, Option<MultiplexedConnection>> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn problem(error: RedisError) -> Problem {
    let text = match error.code() {
        Some("NOAUTH") => "the server wants a password; put it in the URL or in REDISCLI_AUTH".into(),
        Some("WRONGPASS") => "the server refused the user name or the password".into(),
        Some("READONLY" | "NOPERM") => format!("{error}; '?read-only' turns writing off"),
        _ => error.to_string(),
    };
    Problem::new(text).transient(error.is_io_error())
}
