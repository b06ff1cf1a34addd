-- Version 1 of a team's schema: the queue between members and workers.

create view live_workers as select * from workers where expires_at > get_time();

create function has_live_worker() returns boolean language sql volatile
    return exists (select from live_workers where error is null);

-- Changes whenever a call may have begun or ceased to wait.
create function read_change_stamp(out request_number bigint, out audit_seq bigint)
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    request_number := coalesce((select max(num) from requests), 0);
    audit_seq := coalesce((select max(seq) from audit), 0);
end $$;

-- Applies a transition that starts nothing. The caller has locked the conversation.
create function set_pending_event(target calls, event_kind text, new_state text, is_from_terminal boolean, note text)
returns void language plpgsql as $$
begin
    update calls set state = new_state, open = new_state in ('waiting', 'unknown'),
        pending_event = json_build_object('kind', event_kind, 'by', session_user, 'note', note,
            'is_from_terminal', is_from_terminal, 'at', format_time(get_time()))
    where num = target.num;
    update conversations set version = version + 1 where id = target.conversation;
    perform pg_notify('countersign_members', target.conversation);
end $$;

-- Raises an exception unless the session may make this decision about `target`.
create function check_decision(request_kind text, target calls, member current_members)
returns void language plpgsql as $$
declare
    is_owner boolean := target.owner = member.name;
    is_reviewer boolean := coalesce(target.reviewers && member.review_groups, false);
begin
    if (case request_kind
        when 'ask' then is_owner
        when 'cancel' then is_owner
        when 'deny' then is_owner or is_reviewer
        when 'answer' then is_owner or is_reviewer
        when 'edit' then is_eligible(target, member) or (is_reviewer and not is_owner)
        else is_eligible(target, member) end)
    then
        return;
    elsif is_owner or member.name = any (target.editors) then
        raise exception '% % call %, so another member must % it', member.name,
            case when is_owner then 'requested' else 'edited' end, target.id, request_kind;
    end if;
    raise exception '% may not % call %: it needs an approver%', member.name, request_kind, target.id,
        case when target.reviewers is null or '*' = any (target.reviewers) then ''
        else ' in ' || array_to_string(target.reviewers, ' or ') end;
end $$;

-- The only way in which a member adds to the queue. It stamps who and when.
create function submit_request(request_kind text, conversation_id text, call_id text,
    is_from_terminal boolean, note text, payload text) returns bigint
language plpgsql security definer set search_path = countersign, pg_temp as $$
declare
    member current_members;
    parent conversations;
    target calls;
    request_number bigint;
begin
    select * into member from session_member;
    if not found then
        raise exception '% is not a member of this team', session_user;
    end if;
    if request_kind in ('ask', 'approve', 'edit', 'deny', 'cancel', 'retry', 'resolve', 'answer', 'preview') then
        select * into parent from conversations where id = conversation_id and not erased
            and (owner = member.name or reviewers && member.review_groups) for no key update;
        select * into target from calls where id = call_id and conversation = parent.id
            and (owner = member.name or position <= parent.shared_position);
        if not found then
            raise exception 'there is no call % that % can see', call_id, member.name;
        elsif request_kind = 'preview' then
            conversation_id := null;
        elsif target.open or target.state = 'checked' then
            perform check_decision(request_kind, target, member);
        elsif request_kind in ('ask', 'cancel') then
            return null;
        else
            raise exception 'call % is %: there is nothing left to decide', call_id, target.state;
        end if;
    elsif request_kind in ('continue', 'record', 'server_tool') then
        perform find_own_position(conversation_id);
        call_id := null;
        if request_kind = 'continue' then
            -- If a crash of the server loses it, the owner sends it again.
            set local synchronous_commit = off;
        end if;
    elsif request_kind in ('explain', 'import') and member.roles && '{requester, approver, admin}'
        or request_kind in ('diagnose', 'erase')
        or request_kind in ('reconcile', 'backtest') and 'admin' = any (member.roles) then
        conversation_id := null;
        call_id := null;
    else
        raise exception '% may not request %, which is for %', member.name, request_kind,
            case when request_kind in ('explain', 'import') then 'requesters, approvers and admins' else 'admins' end;
    end if;

    -- Its sender would report a failure, so it must not take effect later.
    if conversation_id is null and request_kind <> 'import' and not has_live_worker() then
        return null;
    end if;

    -- A paused call is also stored as waiting, but has started, and so has no expiry.
    if request_kind = 'ask' and target.state = 'checked' and not target.is_verified then
        -- Until a worker has checked the call, its owner's note names the groups that may see it.
        update calls set reviewers = array(select json_array_elements_text(note::json)) where num = target.num;
        perform set_pending_event(target, 'ask', 'waiting', is_from_terminal, '');
    elsif request_kind in ('deny', 'cancel') and (target.state = 'checked'
        or target.state in ('waiting', 'approved') and (target.expires_at is not null or not target.is_verified)) then
        perform set_pending_event(target, request_kind,
            case request_kind when 'deny' then 'denied' else 'cancelled' end, is_from_terminal, note);
    elsif request_kind = 'approve' and target.state = 'waiting' and not has_live_worker() then
        update calls set pending_votes = coalesce(pending_votes::jsonb, '[]') || jsonb_build_object(
            'by', member.name, 'at', format_time(get_time()), 'kind', 'approve', 'attempts', attempts)
        where num = target.num;
        update conversations set version = version + 1 where id = parent.id;
    end if;

    insert into requests (kind, conversation, call, is_from_terminal, revision, attempts, config_version, payload)
    values (request_kind, conversation_id, call_id, is_from_terminal, target.revision, target.attempts,
        case when not target.is_verified then (select max(version) from publications) end, payload)
    returning num into request_number;
    perform pg_notify('countersign_workers', '');
    return request_number;
end $$;

-- Interrupts the calls that no live worker is running, and cancels those that have expired. Any
-- member may call it, because it depends only on this database's clock.
create function recover_calls() returns void
language plpgsql security definer set search_path = countersign, pg_temp as $$
declare
    deadline bigint := get_time();
    target calls;
begin
    for target in
        select * from calls where open and state = 'running'
        union all (select * from calls where open and state = 'waiting' and expires_at <= deadline limit 1000)
    loop
        continue when target.state = 'running' and exists (
            select from requests join live_workers on live_workers.id = worker
            where conversation = target.conversation and finished_at is null);
        perform from conversations where id = target.conversation for no key update skip locked;
        continue when not found or not exists (
            select from calls where num = target.num and (state, attempts) = (target.state, target.attempts));
        if target.state = 'waiting' then
            perform set_pending_event(target, 'expire', 'cancelled', false, '');
        else
            perform set_pending_event(target, 'interrupt',
                case when target.high_risk then 'unknown' else 'checked' end, false, '');
        end if;
        insert into requests (kind, conversation, payload) values ('record', target.conversation, '"record"');
        perform pg_notify('countersign_workers', '');
    end loop;
end $$;

-- A crash of the server may lose the next three functions' commits: each is then repeated.

create function renew_lease(worker_id text, loaded_version bigint, load_error text, lease_milliseconds bigint)
returns void language plpgsql security definer set search_path = countersign, pg_temp as $$
declare
    stale_time bigint := get_time() - 60000;
begin
    set local synchronous_commit = off;
    insert into workers (id, config_version, error, expires_at)
    values (worker_id, loaded_version, load_error, get_time() + lease_milliseconds)
    on conflict (id) do update set config_version = loaded_version, error = load_error, expires_at = excluded.expires_at;
    perform from meta where name = 'claims' for update skip locked;
    if found then
        delete from workers where expires_at < stale_time;
        delete from requests where response is not null and finished_at < stale_time and not is_decision;
        update requests set response = null where response is not null and finished_at < stale_time;
    end if;
end $$;

-- Gives the worker the oldest requests that no live worker holds, and those of its own that are
-- not in `known_numbers`. Imports come first, since they change what limits and repeats allow.
-- It holds at most `max_per_actor` of one member's, so that a delayed batch leaves room for others.
create function claim_requests(worker_id text, known_numbers bigint[], max_count bigint, max_per_actor bigint)
returns setof requests language plpgsql security definer set search_path = countersign, pg_temp
set plan_cache_mode = force_generic_plan as $$
declare
    live_ids text[];
    full_actors text[];
    has_import boolean;
begin
    set local synchronous_commit = off;
    perform from meta where name = 'claims' for update;
    live_ids := array(select id from live_workers);
    if not worker_id = any (live_ids) then
        return;
    end if;
    live_ids := array_remove(live_ids, worker_id);
    has_import := exists (select from requests where finished_at is null and kind = 'import');
    full_actors := array(select actor from requests where num = any (known_numbers)
        group by actor having count(*) >= max_per_actor);
    return query update requests set worker = worker_id, claim_count = claim_count + 1 where num = any (array(
        select num from requests queued
        where finished_at is null and not num = any (known_numbers) and not actor = any (full_actors)
            and (worker is null or not worker = any (live_ids))
            and (kind = 'import' or not has_import)
            and (select count(*) from requests other
                where other.conversation = queued.conversation and finished_at is null
                    and other.worker = any (live_ids)) = 0
        order by kind = 'refresh', num limit max_count))
    returning *;
end $$;

create function finish_request(request_number bigint, worker_id text, response_text text)
returns void language plpgsql security definer set search_path = countersign, pg_temp as $$
declare
    finished requests;
begin
    set local synchronous_commit = off;
    update requests set finished_at = get_time(), response = response_text, payload = null
    where num = request_number and worker = worker_id returning * into finished;
    if found and finished.kind not in ('refresh', 'record') then
        perform pg_notify('countersign_members', coalesce(finished.conversation || '/response', ''));
    end if;
end $$;

-- Takes the write lock of workers. Also returns the latest version of the configuration.
create function begin_write(out now_milliseconds bigint, out config_version bigint, out has_new_origin boolean)
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    perform from meta where name = 'audit_head' for update;
    now_milliseconds := get_time();
    has_new_origin := is_restored();
    config_version := coalesce((select max(version) from publications), 0);
end $$;
