"""A broker as an operator runs it: with an authorizer, and Kafka's own limits on sessions."""

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from support.broker import Broker, unique
from support.programs import free_port
from support.waiting import PATIENCE, wait_until

PASSWORD = "sasl-password"


class SecuredBroker(Broker):
    """The tests' own clients may do anything. Users log in at another port, and may do only what they are allowed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.open_port, self.login_port, controller = (free_port() for _ in range(3))
        (self.folder / "controller-port").write_text(str(controller))
        (self.folder / "extra.properties").write_text(f"""
listeners=PLAINTEXT://127.0.0.1:{self.open_port},LOGIN://127.0.0.1:{self.login_port},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,LOGIN:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.login.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
group.min.session.timeout.ms=6000
""")

    def start(self):
        return super().start(self.open_port)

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
        return {"brokers": f"127.0.0.1:{self.login_port}", "properties": properties}

    def allow(self, user, *rights):
        """Each right is like ("READ", "TOPIC", "events"). A name that ends in * is a prefix."""
        bindings = [binding(user, *right) for right in rights]
        self.admin("create_acls", bindings)
        wait_until(lambda: set(bindings) <= set(self.rights_of(user)), "the rights to take effect")

    def rights_of(self, user):
        client = AdminClient(self.client_settings())
        anything = [ResourceType.ANY, None, ResourcePatternType.ANY]
        wanted = AclBindingFilter(*anything, f"User:{user}", None, AclOperation.ANY, AclPermissionType.ANY)
        return client.describe_acls(wanted).result(PATIENCE)


def binding(user, operation, kind, name):
    pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
    resource = [ResourceType[kind], name.removesuffix("*"), pattern]
    return AclBinding(*resource, f"User:{user}", "*", AclOperation[operation], AclPermissionType.ALLOW)
