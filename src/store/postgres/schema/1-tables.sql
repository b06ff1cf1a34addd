-- Version 1 of a team's schema: its tables. Those that history.db has too keep its columns, which
-- its migrations describe, and add the ones under "Team". Times are Unix milliseconds. JSON is text,
-- because jsonb reorders keys and rejects \u0000.

create function get_time() returns bigint language sql volatile
    return floor(extract(epoch from clock_timestamp()) * 1000);

create function format_time(milliseconds bigint) returns text language sql stable
    return to_char(to_timestamp(milliseconds / 1000.0) at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');

create function generate_secret() returns text language sql volatile
    return replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', '');

create table meta (
    name text primary key,
    value text not null
) with (fillfactor = 20);

-- The row audit_head is also the write lock of workers and admins, and claims that of claim_requests.
insert into meta values
    ('salt', generate_secret()),
    ('secret key', generate_secret()),
    ('audit_head', json_build_object('seq', 0, 'hash', repeat('0', 64))),
    ('claims', '');

-- Changes when the database is restored from a dump or to an earlier time, or a replica is promoted.
create function compute_origin_stamp() returns text language sql volatile
    return (select concat_ws(' ', left(pg_walfile_name(pg_current_wal_lsn()), 8), tableoid, xmin)
        from meta where name = 'salt');
insert into meta values ('origin stamp', compute_origin_stamp());

create function is_restored() returns boolean language sql volatile
    return compute_origin_stamp() <> (select value from meta where name = 'origin stamp');

create table worker_secrets (digest_key text not null);
insert into worker_secrets values (generate_secret());

create table members (
    name text primary key,
    role_id oid not null,           -- a role that is dropped and created again is no member
    roles text[] not null check (roles <@ '{requester, approver, auditor, admin, worker}'),
    groups text[] not null check (not '*' = any (groups)),
    added_at bigint not null default get_time()
);

-- review_groups is compared with the reviewers of a call or a conversation, where * means any approver.
create view current_members as
select name, roles, groups, added_at,
    case when 'approver' = any (roles) then groups || '{*}' else '{}' end as review_groups
from members where role_id = to_regrole(quote_ident(name));

create view session_member as select * from current_members where name = session_user::text;

create table publications (
    version bigint primary key,
    content text not null,          -- the configuration, with its variables unexpanded
    published_by text not null default session_user,
    published_at bigint not null default get_time()
);

-- What a worker last reported of the tools: their digests, and the lists of MCP servers.
create table catalogue (
    revision bigint not null,
    config_version bigint not null,
    listing text not null
);
insert into catalogue values (0, 0, '');

create table workers (
    id text primary key,            -- one process
    name text not null default session_user,
    config_version bigint not null,
    error text,                     -- why it takes no requests
    expires_at bigint not null
) with (fillfactor = 20);

create table conversations (
    num bigint generated always as identity,
    id text collate "C" primary key check (id ~ '^[0-9a-z]{10}$'),
    family text collate "C",
    config text not null check (config = 'team'),
    profile text,
    model text,
    mode text not null,
    batch_row text collate "C",
    title text not null,
    created bigint not null,
    updated bigint not null,
    version bigint not null,
    erased boolean not null default false,
    -- Team
    owner text not null default session_user,
    reviewers text[],               -- those of its calls
    shared_position bigint          -- reviewers see the rows up to this entry
) with (fillfactor = 70);
create index conversations_by_owner on conversations (owner);
create index conversations_by_family on conversations (family) where family is not null;
create unique index conversations_by_row on conversations (owner, batch_row) where batch_row is not null;

create table entries (
    num bigint generated always as identity primary key,
    conversation text collate "C" not null,
    seq bigint not null,
    at bigint not null,
    entry text not null,
    unique (conversation, seq)
);

create table calls (
    num bigint generated always as identity primary key,
    id text collate "C" not null unique check (id ~ '^[0-9a-z]{8}$'),
    conversation text collate "C" not null,
    tool text not null,
    state text not null,
    open boolean not null,
    high_risk boolean not null,
    call text not null,
    -- Team
    owner text not null default session_user,
    created bigint not null default get_time(),
    created_in xid8 not null default pg_current_xact_id(),
    position bigint not null,       -- the conversation's last entry when the row was inserted
    is_verified boolean not null default false,  -- a worker has written `call`
    pending_event text,             -- a transition that `state` includes and `call` does not
    pending_votes text,             -- approvals that no worker has checked
    -- The rest repeats parts of `call`, for the checks of this database.
    revision bigint not null default 0,
    attempts bigint not null default 0,
    expires_at bigint,
    required_approvals bigint,
    reviewers text[],
    allows_self_approval boolean not null default false,
    editors text[] not null default '{}'
);
create index calls_by_conversation on calls (conversation);
create index calls_open on calls (num) where open;
create index calls_active on calls (state) where open and state in ('approved', 'running');
create index calls_by_expiry on calls (expires_at) where open and state = 'waiting';

create table real_values (
    num bigint generated always as identity,
    conversation text collate "C" not null,
    name text collate "C" not null,
    kind text,
    value text not null,
    "numeric" boolean not null default false,
    -- Team
    position bigint not null,
    primary key (conversation, name)
);

-- What members ask of the workers. Those that are decisions are kept, and the others are deleted.
create table requests (
    num bigint generated always as identity primary key,
    kind text not null,
    is_decision boolean not null generated always as
        (kind in ('approve', 'edit', 'deny', 'cancel', 'retry', 'resolve', 'answer')) stored,
    conversation text collate "C",  -- one worker at a time handles the requests of a conversation
    call text collate "C",
    actor text not null default session_user,
    is_from_terminal boolean not null default false,
    at bigint not null default get_time(),
    revision bigint,                -- the call's, at that time
    attempts bigint,
    config_version bigint,          -- the latest one, if no worker had verified the call
    payload text,                   -- may hold real values, so it is cleared with the response
    worker text,
    claim_count bigint not null default 0,
    is_applied boolean not null default false,
    finished_at bigint,
    response text
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
create index requests_queued on requests ((kind = 'refresh'), num) where finished_at is null;
create index requests_claimed on requests (conversation) where finished_at is null;
create index requests_imports on requests (num) where finished_at is null and kind = 'import';
create index requests_answered on requests (finished_at) where response is not null;
create index requests_by_call on requests (call) where is_decision;

create table decisions (
    num bigint generated always as identity primary key,
    call bigint not null,
    revision bigint not null,
    target text not null,
    kind text not null,
    actor text not null,
    via text,
    at bigint not null
);
create index decisions_by_call on decisions (call, num);

create table previews (
    call text collate "C" not null,
    request text not null,
    first text not null,
    latest text,
    primary key (call, request)
);

create table workspaces (
    name text primary key,
    time_zone text not null,
    day_start bigint not null,
    day_end bigint not null
);

create table configurations (
    origin text primary key,
    workspace text not null
);

create table tool_versions (
    num bigint generated always as identity primary key,
    key text not null unique,
    workspace text not null,
    origin text not null,
    name text not null,
    target text not null,
    high_risk boolean not null,
    argument_names text,
    identity_names text,
    last_started bigint not null,
    sibling_names text
);

create table workspace_versions (
    workspace text not null,
    version bigint not null,
    primary key (workspace, version)
);

create table executions (
    num bigint generated always as identity primary key,
    call bigint,
    call_id text collate "C" not null,
    attempt bigint not null,
    version bigint not null,
    started_at bigint not null,
    counted boolean not null,
    recovered boolean not null,
    recovered_root text collate "C",
    identity text,
    fingerprint text,
    charges text
);
create unique index executions_once on executions (call, attempt) where attempt > 0 and not recovered;
create index executions_by_call on executions (call);
create index executions_by_start on executions (version, started_at);
create index executions_recovered on executions (recovered_root) where recovered;
create index executions_imported on executions (call_id) where call is null;

create table execution_digests (
    digest text collate "C" not null,
    execution bigint not null,
    primary key (digest, execution)
);

create table limit_accounts (
    num bigint generated always as identity primary key,
    version bigint not null,
    measure text not null,
    since bigint not null,
    unique (version, measure)
);

create table limit_totals (
    account bigint not null,
    bucket text collate "C" not null,
    amount text not null,
    primary key (account, bucket)
) with (fillfactor = 50);

create table audit (
    seq bigint primary key,
    at bigint not null,
    conversation text collate "C" not null,
    call text collate "C",
    tool text,
    state text,
    record text not null,
    excerpt text,
    prose text,
    hash text not null
);
create index audit_by_time on audit (at);
create index audit_by_conversation on audit (conversation);
