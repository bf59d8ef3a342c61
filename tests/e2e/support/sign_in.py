"""What hands out the means to sign in to the secured broker: an OIDC provider, and a pod's AWS credentials."""

import base64
import json
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from jwt.algorithms import RSAAlgorithm

from support.broker import unique
from support.programs import run, tool
from support.waiting import wait_until

AUDIENCE, ISSUER = "kafka", "the-tests"
REGION = "eu-west-1"
# Seconds after which a client has to sign in again.
IAM_SESSION = 3


def make_keys(folder):
    run(tool("openssl"), "genrsa", "-out", folder / "oidc.pem", "2048")
    key = RSAAlgorithm(RSAAlgorithm.SHA256).prepare_key((folder / "oidc.pem").read_text())
    public = RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "only", "alg": "RS256"}
    (folder / "jwks.json").write_text(json.dumps({"keys": [public]}))
    (folder / "signed-in").touch()


class Endpoint(ThreadingHTTPServer):
    """Gives `answer()` to a request with the header `authorization`. `kafka` and `env` make Tallyfold use it."""

    request_queue_size = 64

    def __init__(self, broker, user):
        super().__init__(("127.0.0.1", 0), Handler)
        self.broker, self.user = broker, user
        self.certificate = str(broker.folder / "server.crt")
        self.env = {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_known = self.headers["Authorization"] == self.server.authorization
        text = json.dumps(self.server.answer() if is_known else {"error": "invalid_client"}).encode()
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Oidc(Endpoint):
    """A token endpoint over HTTPS. The broker ends a session when its token expires."""

    LIFETIME = 5

    def __init__(self, broker, user):
        super().__init__(broker, user)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, broker.folder / "server.key")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.key = jwt.Key.load((broker.folder / "oidc.pem").read_text(), "RS256")
        self.secrets = [unique("client-secret")]
        self.authorization = "Basic " + base64.b64encode(f"{user}:{self.secrets[0]}".encode()).decode()
        properties = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.client.id": user,
            "sasl.oauthbearer.client.secret": self.secrets[0],
            "sasl.oauthbearer.token.endpoint.url": f"https://127.0.0.1:{self.server_port}/token",
            "https.ca.location": self.certificate,
        }
        self.kafka = {"brokers": broker.listener("OIDC"), "properties": properties}

    def answer(self):
        now = int(time.time())
        claims = {"sub": self.user, "aud": AUDIENCE, "iss": ISSUER, "iat": now, "exp": now + self.LIFETIME}
        self.secrets.append(jwt.encode(claims, self.key, "RS256", {"kid": "only"}))
        return {"access_token": self.secrets[-1], "token_type": "Bearer", "expires_in": self.LIFETIME}

    def outlive_the_tokens(self):
        """Returns once the broker refuses every token that has been given out."""
        end = int(time.time()) + self.LIFETIME
        wait_until(lambda: time.time() > end, "the tokens to expire")


class PodIdentity(Endpoint):
    """Temporary AWS credentials, as EKS gives them to a pod. They are so close to their end that none is cached."""

    def __init__(self, broker, user):
        super().__init__(broker, user)
        self.authorization = "the-pods-token"
        (broker.folder / f"{user}.token").write_text(self.authorization)
        url = f"http://127.0.0.1:{self.server_port}"
        self.env |= {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": url,
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(broker.folder / f"{user}.token"),
            # The last place that is searched, which by default is the cloud's own address.
            "AWS_METADATA_ENDPOINT": url,
        }
        properties = {"ssl.ca.location": self.certificate}
        self.kafka = {"brokers": broker.listener("IAM"), "aws_region": REGION, "properties": properties}
        self.secrets = []
        self.key = self.new_key(session=unique("session+/="))

    def new_key(self, session=""):
        """Returns the id, the secret and the session token of a key that the broker knows."""
        key_id, secret = unique("KEY"), unique("secret+/")
        (self.broker.folder / f"{key_id}.key").write_text(f"{self.user}\n{secret}\n{session}\n")
        self.secrets.append(secret)
        return key_id, secret, session

    def answer(self):
        expires = (datetime.now(UTC) + timedelta(minutes=2)).isoformat()
        return dict(zip(["AccessKeyId", "SecretAccessKey", "Token", "Expiration"], [*self.key, expires], strict=True))

    def outlive_the_tokens(self):
        """Replaces the key. Returns once the broker has refused the old one for longer than a session lasts."""
        old, self.key = self.key, self.new_key(session=unique("session+/="))
        wait_until(lambda: self.key[0] in (self.broker.folder / "signed-in").read_text(), "the new key to be used")
        (self.broker.folder / f"{old[0]}.key").unlink()
        end = time.time() + IAM_SESSION
        wait_until(lambda: time.time() > end, "the old sessions to end")
