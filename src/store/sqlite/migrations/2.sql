-- Format 2 of history.db: the changes to format 1. `migrations/format_2.rs` then converts the calls
-- that had started, and drops `calls_1`.

drop index calls_by_conversation;
drop index calls_open;
drop index calls_by_start;
drop index calls_by_identity;
alter table calls rename to calls_1;

create table calls (
    num integer primary key,
    id text not null unique,
    conversation text not null,
    tool text not null,
    state text not null,
    open integer not null,          -- it is waiting, approved, running or unknown
    high_risk integer not null,
    call text not null
);

-- A corrupt row keeps what its columns show.
insert into calls
select num, id, conversation, tool,
    coalesce(iif(json_valid(call), call ->> 'state', null),
             iif(open, iif(spent, 'unknown', 'waiting'), iif(spent, 'done', 'invalid'))),
    open, iif(json_valid(call), call ->> 'risk', null) is not 'low', call
from calls_1;

create index calls_by_conversation on calls (conversation, open);
create index calls_open on calls (conversation, state, open) where open;

-- Append-only. The audit holds each decision's reason.
create table decisions (
    num integer primary key,
    call integer not null,          -- calls.num
    revision integer not null,      -- the number of edits to the arguments that it covers
    target text not null,
    kind text not null,             -- approve, deny, cancel, withdraw, retry or resolve
    actor text not null,
    via text,                       -- terminal, script, policy or system
    at integer not null
);
create index decisions_by_call on decisions (call);

-- Salted digests of the previews that were fetched for a call, by a digest of their request.
create table previews (
    call text not null,
    request text not null,
    first text not null,
    latest text,                    -- null if the latest fetch failed
    primary key (call, request)
) without rowid;

create table workspaces (
    name text primary key,          -- empty for configurations that name none
    time_zone text not null,        -- of daily limits, unless a configuration names one; empty
                                    -- from a migration until the next execution
    day_start integer not null,     -- the day of its latest execution, which a change of time
    day_end integer not null        -- zone cannot shorten
) without rowid;

-- The workspace in which each configuration last ran a tool.
create table configurations (
    origin text primary key,
    workspace text not null
) without rowid;

-- A tool as a configuration defined it. Names are joined by line breaks.
create table tool_versions (
    num integer primary key,
    key text not null unique,       -- a digest of the next seven columns
    workspace text not null,
    origin text not null,
    name text not null,
    target text not null,
    high_risk integer not null,
    argument_names text,
    identity_names text,
    last_started integer not null,  -- rounded up by at most an hour
    sibling_names text              -- the configuration's other tools of the same risk
);

-- The versions whose executions a workspace counts: its own, and those brought from another.
create table workspace_versions (
    workspace text not null,
    version integer not null,
    primary key (workspace, version)
) without rowid;

-- One row for each start of a tool.
create table executions (
    num integer primary key,
    call integer,                   -- calls.num; null if the history has lost the call
    call_id text not null,
    attempt integer not null,       -- from 1; 0 for a preview of the call
    version integer not null,
    started_at integer not null,
    counted integer not null,       -- it has taken effect, or may have
    recovered integer not null,     -- it was read back from outside this file, after a restore
    recovered_root text,            -- then, the conversation whose limits it counts toward
    identity text,                  -- a salted digest of the identity's values
    fingerprint text,               -- a salted digest of each argument
    charges text                    -- what it added to each limit, with salted buckets
);
create index executions_by_call on executions (call);
create index executions_by_start on executions (version, started_at);
create index executions_recovered on executions (recovered_root) where recovered;

-- The identity and argument digests of counted high-risk executions, for finding repeats.
create table execution_digests (
    digest text not null,
    execution integer not null,
    primary key (digest, execution)
) without rowid;

-- A cache of the charges from `since` on. A missing account is computed from `executions`.
create table limit_accounts (
    num integer primary key,
    version integer not null,
    measure text not null,
    since integer not null,
    unique (version, measure)
);

create table limit_totals (
    account integer not null,
    bucket text not null,
    amount text not null,
    primary key (account, bucket)
) without rowid;

create index real_values_drafts on real_values (conversation) where name in ('draft', 'draft files');
