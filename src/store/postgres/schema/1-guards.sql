-- Version 1 of a team's schema: what each member can see, and the triggers that guard each table.
-- Identity is session_user, which SET ROLE does not change.

create view session_worker as select from session_member where 'worker' = any (roles);

alter table conversations enable row level security;
alter table entries enable row level security;
alter table calls enable row level security;
alter table real_values enable row level security;
alter table requests enable row level security;
alter table audit enable row level security;

create policy can_read on conversations for select using (
    owner = session_user::text
    or exists (select from session_worker)
    or reviewers && (select review_groups from session_member));
create policy can_insert on conversations for insert with check (true);
create policy can_update on conversations for update using (
    owner = session_user::text or exists (select from session_worker));

-- For each conversation that the session can see, the last entry that it can.
create view visible_positions with (security_invoker) as
select id, case when owner = session_user::text then 2147483647 else shared_position end as position
from conversations;

create policy can_read on entries using (
    exists (select from session_worker)
    or seq <= (select position from visible_positions where id = conversation));
create policy can_read on real_values using (
    exists (select from session_worker)
    or position <= (select visible.position from visible_positions visible where id = conversation));
create policy can_read on calls using (
    owner = session_user::text
    or exists (select from session_worker)
    or reviewers && (select review_groups from session_member)
    or position <= (select visible.position from visible_positions visible where visible.id = conversation));
create policy can_read on requests using (
    actor = session_user::text or exists (select from session_worker));
create policy can_read on audit using (
    (select roles && '{auditor, admin, worker}' from session_member)
    or (select owner from calls where id = audit.call) is not null
    or (select owner from conversations where id = conversation) = session_user::text);

create function refuse_change() returns trigger language plpgsql as $$
begin
    raise exception 'the table % does not allow this %', tg_table_name, lower(tg_op);
end $$;

create trigger is_append_only before update or delete or truncate on publications
    execute function refuse_change();
create trigger is_append_only before update or delete or truncate on decisions
    execute function refuse_change();
create trigger keeps_rows before delete or truncate on executions execute function refuse_change();
create trigger keeps_rows before delete or truncate on audit execute function refuse_change();
create trigger keeps_entries before update on entries execute function refuse_change();
-- Erasure clears the excerpt and the free text, which the chain does not cover.
create trigger keeps_records before update on audit for each row
    when (new.excerpt is not null or new.prose is not null
        or (new.seq, new.at, new.conversation, new.call, new.tool, new.state, new.record, new.hash)
            is distinct from
            (old.seq, old.at, old.conversation, old.call, old.tool, old.state, old.record, old.hash))
    execute function refuse_change();

create function chain_record() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    update meta set value = json_build_object(
        'seq', (value::json ->> 'seq')::bigint + 1,
        'hash', encode(sha256(convert_to((value::json ->> 'hash') || new.record, 'UTF8')), 'hex'))
    where name = 'audit_head'
    returning value::json ->> 'seq', value::json ->> 'hash' into new.seq, new.hash;
    return new;
end $$;
create trigger chains_record before insert on audit for each row execute function chain_record();

create function check_new_conversation() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    if not exists (select from session_member where roles && '{requester, approver}') then
        raise exception '% is not a requester or an approver, and so cannot start a conversation', session_user;
    end if;
    if new.family is not null
        and not exists (select from conversations where id = new.family and owner = session_user::text) then
        raise exception 'conversation % belongs to another member, and only its owner can fork it', new.family;
    end if;
    new.version := 1;
    return new;
end $$;
create trigger checks_insert before insert on conversations for each row
    execute function check_new_conversation();

-- Readers cache a conversation by its version, so the version never returns to an earlier value.
create function advance_version() returns trigger
language plpgsql set search_path = countersign, pg_temp as $$
begin
    if new.version <> old.version or new.title <> old.title then
        new.version := old.version + 1;
    end if;
    if new.version <> old.version and new.owner <> session_user::text then
        perform pg_notify('countersign_members', new.id);
    end if;
    return new;
end $$;
create trigger advances_version before update on conversations for each row
    execute function advance_version();

-- Returns the last entry of a conversation that the session may add to, or -1 if it has none.
create function find_own_position(conversation_id text) returns bigint language plpgsql as $$
declare
    last_position bigint;
begin
    select coalesce((select max(seq) from entries where conversation = conversation_id), -1) into last_position
    from conversations
    where id = conversation_id and not erased
        and (owner = session_user::text or exists (select from session_worker));
    if not found then
        raise exception 'conversation % belongs to another member, and only its owner can add to it', conversation_id;
    end if;
    return last_position;
end $$;

create function check_new_entry() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    if new.seq <> find_own_position(new.conversation) + 1 then
        raise exception 'another process changed conversation % during this turn. Open it again', new.conversation;
    end if;
    return new;
end $$;
create trigger checks_insert before insert on entries for each row execute function check_new_entry();

create function check_new_call() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    new.position := find_own_position(new.conversation);
    new.open := false;
    return new;
end $$;
create trigger checks_insert before insert on calls for each row execute function check_new_call();

-- A member adds placeholders, exact replies, and a call's exact arguments together with the call.
create function check_new_real_value() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    new.position := find_own_position(new.conversation);
    if new.name ~ '^(\[|entry \d+$)' then
        return new;
    end if;
    if not exists (select from session_worker)
        and not exists (select from calls where id = new.name and created_in = pg_current_xact_id()
            and not is_verified and pending_event is null) then
        raise exception 'the arguments and lookups of a stored call cannot be changed';
    end if;
    return new;
end $$;
create trigger checks_insert before insert on real_values for each row
    execute function check_new_real_value();

create function check_call_update() returns trigger
language plpgsql set search_path = countersign, pg_temp as $$
begin
    if old.state in ('invalid', 'denied', 'cancelled', 'done', 'failed') and new.state <> old.state then
        raise exception 'call % is %, and cannot become %', old.id, old.state, new.state;
    end if;
    if new.state in ('waiting', 'unknown') then
        new.reviewers := coalesce(new.reviewers, '{*}');
    end if;
    return new;
end $$;
create trigger checks_update before update on calls for each row execute function check_call_update();

-- Reviewers see a whole conversation while one of their calls is open, and afterwards what led to it.
create function share_conversation() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    update conversations set
        reviewers = array(select distinct unnest(reviewers) from calls where conversation = new.conversation),
        shared_position = case
            when exists (select from calls where conversation = new.conversation and open and reviewers is not null)
            then 2147483647
            else (select max(seq) from entries where conversation = new.conversation) end
    where id = new.conversation;
    return null;
end $$;
create trigger shares_conversation after update on calls for each row
    when (new.reviewers is distinct from old.reviewers or (new.reviewers is not null and new.open <> old.open))
    execute function share_conversation();

-- Whether the approval of `member` counts for `target`.
create function is_eligible(target calls, member current_members) returns boolean language sql immutable
    return coalesce(case
        when member.name = target.owner or member.name = any (target.editors) then target.allows_self_approval
        else target.reviewers && member.review_groups end, false);

-- A call that has needed approval starts only on enough requests from distinct, current members.
create function check_quorum() returns trigger
language plpgsql security definer set search_path = countersign, pg_temp as $$
declare
    target calls;
begin
    select * into target from calls where num = new.call;
    if target.state <> 'running' or target.attempts <> new.attempt then
        raise exception 'call % is %, so attempt % cannot start', target.id, target.state, new.attempt;
    end if;
    if target.required_approvals is not null and target.required_approvals > (
        select count(distinct actor) from requests join current_members member on member.name = actor
        where call = target.id and is_decision and is_applied and at >= member.added_at
            and attempts = new.attempt - 1 and is_eligible(target, member)
            and ((kind in ('approve', 'retry') and revision = target.revision)
                or (kind = 'edit' and revision + 1 = target.revision)))
    then
        raise exception 'call % lacks the % approval(s) that it needs', target.id, target.required_approvals;
    end if;
    return new;
end $$;
create trigger checks_quorum before insert on executions for each row
    when (new.call is not null and new.attempt > 0 and not new.recovered) execute function check_quorum();
