-- Format 1 of history.db. Times are Unix milliseconds. docs/history.md describes each table.

create table meta (
    name text primary key,
    value not null
) without rowid;

insert into meta values ('salt', lower(hex(randomblob(16))));

create table conversations (
    num integer primary key,
    id text not null unique,
    family text,                -- for a fork, the conversation that its line began with
    config text not null,
    profile text,
    model text,                 -- only when a person chose one
    mode text not null,         -- chat, batch or trial
    batch_row text,
    title text not null,
    created integer not null,
    updated integer not null,
    version integer not null,   -- grows with every write, so that readers notice
    erased integer not null default 0
);
create index conversations_by_time on conversations (updated) where not erased;
create index conversations_chats on conversations (updated) where not erased and mode = 'chat';
create index conversations_trials on conversations (id) where not erased and mode = 'trial';
create index conversations_by_family on conversations (family) where family is not null;
create unique index conversations_by_row on conversations (batch_row) where batch_row is not null;

create table entries (
    num integer primary key,
    conversation text not null,
    seq integer not null,
    at integer not null,
    entry text not null,
    unique (conversation, seq)
);

create table calls (
    num integer primary key,
    id text not null unique,
    conversation text not null,
    config text not null,
    tool text not null,
    open integer not null,      -- it is waiting, running or unknown
    started_at integer,
    spent integer not null,     -- it has taken effect, or may have: limits and repeats count it
    identity text,              -- salted digests of the tool, the identity's fields and their values
    charges text,               -- what it added to each limit, with salted buckets
    call text not null
);
create index calls_by_conversation on calls (conversation);
create index calls_open on calls (conversation) where open;
create index calls_by_start on calls (config, tool, started_at) where started_at is not null;
create index calls_by_identity on calls (identity) where identity is not null;

-- The only table that holds personal data.
create table real_values (
    num integer primary key,
    conversation text not null,
    name text not null,         -- a placeholder, a call's id, 'entry N' or 'draft'
    kind text,                  -- null for a call's exact arguments, an exact reply and a draft
    value text not null,
    numeric integer not null default 0,
    unique (conversation, name)
);

create table audit (
    seq integer primary key,
    at integer not null,        -- this and the next four repeat the record, for filters
    conversation text not null,
    call text,
    tool text,
    state text,
    record text not null,
    excerpt text,               -- erased with its conversation; the record holds its digest
    prose text,                 -- free text in the arguments, erased likewise
    hash text not null
);
create index audit_by_time on audit (at);
create index audit_by_conversation on audit (conversation);

-- The search index: Bloom filters over blocks of entries. It holds no text.
create table search_blocks (
    last integer primary key,   -- the range of entries.num that the block covers
    first integer not null,
    columns text not null       -- the range that each filter covers
);

create table search_bits (
    stripe integer primary key, -- the block's last entry, and which of the filters' bits these are
    bits blob not null
);
