"""A cluster counts people as one machine does, though a guest and its user are mostly on different shards."""

import re
import threading

from support.background import repeating
from support.cluster import Cluster
from support.people import TRAITS, journeys, people_answers, people_counts
from support.proxy import PRODUCE, Proxy
from support.waiting import eventually, wait_until


def hold_handovers(proxy, cluster, node):
    """Holds back what a node writes to the shuffle topic, but for the source's events. The result says when it has."""
    # The transactional id of the writer of those events goes on with the source topic's name.
    [source] = cluster.source["topics"]
    start = f"{cluster.settings['topic']}/{node.address}/"
    transactional_id = re.compile(f"{re.escape(start)}(?!{re.escape(source)})".encode())
    has_held = threading.Event()

    def is_held(kind, request):
        if kind != PRODUCE or not transactional_id.search(request):
            return False
        has_held.set()
        return True

    proxy.is_held = is_held
    return has_held


def test_three_nodes_equal_one_machine_after_a_kill_in_the_middle_of_a_handover(tallyfold, broker, topic, tmp_path):
    cluster = Cluster(tallyfold, broker, broker.source(topic), tmp_path.as_uri(), session_timeout="4s")
    producer, batches = broker.producer(), []

    def produce(count=40):
        # Some retries come much later, and so across the kill.
        late = batches[len(batches) // 2][:3] if batches else []
        batches.append(journeys(len(batches), count) + late)
        cluster.produce(batches[-1], producer)

    with Proxy(broker) as proxy:
        produce(1500)
        cluster.grow(2, traits=TRAITS)
        witness, _, victim = cluster.grow(traits=TRAITS, kafka=cluster.source | {"brokers": proxy.address})
        wait_until(lambda: cluster.spread_over(cluster.nodes), "the shards to spread")

        with repeating(produce, 0.1):
            has_held = hold_handovers(proxy, cluster, victim)
            wait_until(has_held.is_set, "a handover to be held")
            wait_until(lambda: (witness.metric("tallyfold_handover_age_seconds") or 0) >= 2, "it to be late")
            victim.kill()
            # What the dead node had sent reaches the broker now, and must never count.
            proxy.release()
            victim.start()
            wait_until(lambda: cluster.spread_over(cluster.nodes), "the shards to spread again")

        single = tallyfold(dimensions=["platform"], traits=TRAITS).start()
        single.post(event for batch in batches for event in batch)
        counts, answers = people_counts(single), people_answers(single)
        assert counts["skipped"]["duplicate"] and counts["links"]
        set_aside = wait_until(lambda: single.metric("tallyfold_aliases_set_aside"))

        def equals_one_machine(node):
            assert people_counts(node) == counts
            assert node.metric("tallyfold_handover_age_seconds") == 0
            assert node.metric("tallyfold_aliases_set_aside") == set_aside
            assert people_answers(node) == answers

        for node in cluster.nodes:
            eventually(lambda node=node: equals_one_machine(node))
