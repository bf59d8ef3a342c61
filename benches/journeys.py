"""A seeded stream of people who come as guests and may sign up, as JSON Lines.

Events come in sessions of one to nine, about 90 s apart, and the first names the channel. One session in five is on
a second device. Four people in ten get an account at some point, and then begin one session in five signed out.
1% of the records are sent again 30 s later, and 2% arrive up to 55 hours late.
"""

from pathlib import Path

from benches.workload import Shape, copy_lines, macros

SHAPE = Shape(events=10_000_000, users=1_000_000)
ACTIONS = ["search", "add_to_cart", "like", "checkout", "share", "purchase", "comment", "invite"]
FUNNEL = ["search", "add_to_cart", "checkout", "purchase"]
FUNNEL_DAYS = 7
CHANNELS = ["direct", "search", "social", "mail", "ads"]
LONGEST_SESSION = 9


def user_id(shape: Shape, person: str) -> str:
    """The SQL for a person's account."""
    return f"uuid_of({person}, 'u')" if shape.ids == "uuid" else f"{person} + 1"


def statements(shape: Shape, path: Path) -> str:
    """The SQL that writes the stream."""
    sessions = max(1, 2 * shape.events // (1 + LONGEST_SESSION))
    device = "2 * person + on_phone::int"
    # The peer keeps a person in one column, so integer guests are numbered past the users.
    guest_id = f"uuid_of({device}, 'g')" if shape.ids == "uuid" else f"{shape.users} + 1 + {device}"
    select = f"""
        with begun as (
            select i as session, i / {sessions} as progress, draw(i, 3) as habit,
                   floor(pow(draw(i, 1), 2) * {shape.users} * (0.3 + 0.7 * progress))::bigint as person
            from range({sessions}) t(i)
        ), walked as (
            select session, progress, person, habit < 0.2 as on_phone, habit >= 0.8 as signs_in_late,
                   draw(person, 4) < 0.4 and draw(person, 5) * 0.7 < progress as is_member,
                   unnest(generate_series(0, floor(draw(session, 2) * {LONGEST_SESSION})::int)) as step
            from begun
        ), drawn as (
            select *, 16 * session + step as serial, draw(serial, 6) as kind, draw(serial, 7) as what,
                   draw(serial, 8) as luck
            from walked
        ), shaped as (
            select *, step = 0 or kind < 0.5 as is_view,
                   if(is_view, 'page', {ACTIONS}[1 + floor(what * what * {len(ACTIONS)})::int]) as event,
                   86400000 * progress * {shape.days} + (step + what) * 90000 as elapsed,
                   timestamp '{shape.start}' + to_milliseconds(elapsed::bigint) as moment,
                   unnest(case when luck < 0.01 then [0, 30] when luck > 0.98 then [(kind * 200000)::int]
                       else [0] end) as delay
            from drawn
        )
        select json_merge_patch('{{}}', json_object(
            'ts', strftime(moment, '%Y-%m-%dT%H:%M:%S.%gZ'), 'insert_id', uuid_of(serial, 'e'),
            'guest_id', {guest_id}, 'event', event, 'platform', if(on_phone, 'ios', 'web'),
            'user_id', case when is_member and not (signs_in_late and step = 0) then {user_id(shape, "person")} end,
            'page', case when is_view then '/p/' || floor(pow({shape.pages}, what))::int end,
            'channel', case when step = 0 then {CHANNELS}[1 + floor(kind * {len(CHANNELS)})::int] end,
            'revenue', case when event = 'purchase' then round(1 + 200 * pow(luck, 2), 2) end))
        from shaped order by moment + to_seconds(delay), serial"""
    return f"{macros(shape)} {copy_lines(select, path)}"


def sign_ups(source: Path, shape: Shape, count: int, path: Path) -> str:
    """The SQL that gives new accounts, on the last day, to guests from all over the stream who never had one."""
    select = f"""
        with strangers as (
            select guest_id, row_number() over (order by md5(guest_id)) as rank
            from read_json('{source}', columns = {{guest_id: 'varchar', user_id: 'varchar'}})
            group by guest_id having count(user_id) = 0
        )
        select json_object('ts', '{shape.end}T12:00:00Z', 'insert_id', uuid_of(rank, 's'), 'guest_id', guest_id,
            'event', 'sign_up', 'platform', 'web', 'user_id', {user_id(shape, f"{shape.users} + rank")})
        from strangers where rank <= {count} order by rank"""
    return f"{macros(shape)} {copy_lines(select, path)}"
