"""A broker as an operator runs it: with an authorizer, and Kafka's own limits on sessions."""

import fcntl
import json
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from support import sign_in
from support.broker import JAVA_OPTIONS, SCRIPT, Broker, unique
from support.certificates import self_signed
from support.programs import ROOT, free_port, run, tool
from support.waiting import PATIENCE, wait_until

PASSWORD = "sasl-password"
LISTENERS = {
    "PLAINTEXT": "PLAINTEXT",
    "LOGIN": "SASL_PLAINTEXT",
    "OIDC": "SASL_PLAINTEXT",
    "IAM": "SASL_SSL",
    "CONTROLLER": "PLAINTEXT",
}
SECURITY = "org.apache.kafka.common.security"


class SecuredBroker(Broker):
    """The tests' own clients may do anything. Users log in at other ports, and may do only what they are allowed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.keys_url = (self.folder / "jwks.json").as_uri()
        self.java_options = f"{JAVA_OPTIONS} -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self.keys_url}"
        ports = self.folder / "ports.json"
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ports.exists():
                ports.write_text(json.dumps(self.configure()))
        self.ports = json.loads(ports.read_text())

    def configure(self):
        """Returns each listener's port."""
        ports = {name: free_port() for name in LISTENERS}
        (self.folder / "controller-port").write_text(str(ports["CONTROLLER"]))
        sign_in.make_keys(self.folder)
        tls = self_signed(self.folder)
        (self.folder / "keystore.pem").write_text(Path(tls["key"]).read_text() + Path(tls["cert"]).read_text())
        classpath = run(SCRIPT, "classpath").strip()
        validator = ROOT / "tests/e2e/support/IamValidator.java"
        run(tool("javac"), "-proc:none", "-cp", classpath, "-d", self.folder / "classes", validator)
        oidc, iam = "listener.name.oidc.oauthbearer", "listener.name.iam.oauthbearer"
        # The broker signs in to itself at the start, though it never uses these listeners.
        module = f'{SECURITY}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'
        (self.folder / "extra.properties").write_text(f"""
listeners={",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())}
listener.security.protocol.map={",".join(f"{name}:{protocol}" for name, protocol in LISTENERS.items())}
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
group.min.session.timeout.ms=6000

sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.login.scram-sha-512.sasl.jaas.config={SECURITY}.scram.ScramLoginModule required;

listener.name.oidc.sasl.enabled.mechanisms=OAUTHBEARER
{oidc}.sasl.jaas.config={module};
{oidc}.sasl.server.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler
{oidc}.connections.max.reauth.ms=60000
sasl.oauthbearer.jwks.endpoint.url={self.keys_url}
sasl.oauthbearer.expected.audience={sign_in.AUDIENCE}
sasl.oauthbearer.expected.issuer={sign_in.ISSUER}
sasl.oauthbearer.clock.skew.seconds=0

listener.name.iam.sasl.enabled.mechanisms=OAUTHBEARER
listener.name.iam.ssl.keystore.type=PEM
listener.name.iam.ssl.keystore.location={self.folder}/keystore.pem
{iam}.sasl.jaas.config={module} folder="{self.folder}" region="{sign_in.REGION}";
{iam}.sasl.server.callback.handler.class=IamValidator
{iam}.connections.max.reauth.ms={sign_in.IAM_SESSION * 1000}
""")
        return ports

    def start(self):
        return super().start(self.ports["PLAINTEXT"])

    def listener(self, name):
        return f"127.0.0.1:{self.ports[name]}"

    def new_user(self):
        user = unique("user")
        self.add_user(user, PASSWORD)
        return user

    def login(self, user):
        """What a [kafka] section needs to connect as this user."""
        properties = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": user,
            "sasl.password": PASSWORD,
        }
        return {"brokers": self.listener("LOGIN"), "properties": properties}

    def allow(self, user, *rights):
        """Each right is like ("READ", "TOPIC", "events"). A name that ends in * is a prefix, and * alone is any."""
        bindings = [binding(user, *right) for right in rights]
        self.admin("create_acls", bindings)
        wait_until(lambda: set(bindings) <= set(self.rights_of(user)), "the rights to take effect")

    def rights_of(self, user):
        client = AdminClient(self.client_settings())
        anything = [ResourceType.ANY, None, ResourcePatternType.ANY]
        wanted = AclBindingFilter(*anything, f"User:{user}", None, AclOperation.ANY, AclPermissionType.ANY)
        return client.describe_acls(wanted).result(PATIENCE)


def binding(user, operation, kind, name):
    is_prefix = name.endswith("*") and name != "*"
    pattern = ResourcePatternType.PREFIXED if is_prefix else ResourcePatternType.LITERAL
    resource = [ResourceType[kind], name[:-1] if is_prefix else name, pattern]
    return AclBinding(*resource, f"User:{user}", "*", AclOperation[operation], AclPermissionType.ALLOW)
