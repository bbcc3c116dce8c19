-- A Wireshark dissector for t3's peer protocol, which PROTOCOL.md describes.
-- Run `wireshark -X lua_script:t3.lua`, or copy this file to the personal Lua plugins folder.

local t3 = Proto("t3peer", "t3 peer protocol")

local SYNC_TYPES = { "sync-1", "sync-2", "refusal" }
local REASONS = { "version", "secret", "busy", "unknown connection" }
local EXTENSIONS = { "pake", "proof", "replaces", [6] = "stream" }
local KINDS = { [0] = "ack", "ping", "data", "close", "challenge", "response",
    "lone", "trickle", "backlog", "sack", "reset", "repair", "probe" }
local MESSAGES = { "hello", "history", "move", "resign", "accept", "quit", "adjourn", "chat",
    "draw", "decline", "agree", "time left", "out of time", "rematch", "takeback", "play on",
    "undo" }
local SIDES = { [0] = "no game yet", "first", "second" }

local fields = {}
local function field(make, name, ...)
    fields[name] = make("t3peer." .. name, ...)
end
field(ProtoField.uint8, "version", "Version")
field(ProtoField.uint8, "type", "Type", base.DEC, SYNC_TYPES)
field(ProtoField.uint64, "nonce", "Nonce", base.HEX)
field(ProtoField.uint32, "number", "Number")
field(ProtoField.uint64, "echoed_nonce", "Echo", base.HEX)
field(ProtoField.ipv4, "claim_ipv4", "Sees the receiver at")
field(ProtoField.ipv6, "claim_ipv6", "Sees the receiver at")
field(ProtoField.uint16, "claim_port", "Sees the receiver on port")
field(ProtoField.bytes, "pake", "SPAKE2 message")
field(ProtoField.bytes, "proof", "Proof of the secret")
field(ProtoField.uint32, "replaces", "Replaces connection", base.HEX)
field(ProtoField.none, "stream", "Offers the stream")
field(ProtoField.bytes, "extension", "Unknown extension")
field(ProtoField.uint8, "reason", "Reason", base.DEC, REASONS)
field(ProtoField.bool, "first", "Sender is first", 8, nil, 0x40)
field(ProtoField.bool, "sealed", "Sealed", 8, nil, 0x20)
field(ProtoField.bool, "prompt", "Prompt", 8, nil, 0x10)
field(ProtoField.uint8, "kind", "Kind", base.DEC, KINDS, 0x0f)
field(ProtoField.uint32, "id", "Connection id", base.HEX)
field(ProtoField.bytes, "ciphertext", "Ciphertext and tag")
field(ProtoField.uint16, "echo", "Highest packet received")
field(ProtoField.uint16, "ack", "Next message expected")
field(ProtoField.uint8, "ack_delay", "Ack delay, in quarters of a millisecond")
field(ProtoField.uint64, "largest", "Largest packet received")
field(ProtoField.bytes, "bitmap", "Earlier packets received")
field(ProtoField.uint8, "channel", "Channel")
field(ProtoField.bool, "latest", "Latest-only")
field(ProtoField.bool, "repairable", "A repair may cover it")
field(ProtoField.uint64, "offset", "Offset in the lane")
field(ProtoField.uint64, "position", "Position in the message")
field(ProtoField.bytes, "segment", "Segment")
field(ProtoField.uint64, "received", "Lane received up to")
field(ProtoField.uint64, "limit", "Flow control limit")
field(ProtoField.bytes, "padding", "Padding")
field(ProtoField.bytes, "covers", "Earlier packets in the sum")
field(ProtoField.bytes, "sum", "Weighted sum of their segments")
field(ProtoField.uint8, "loss", "Loss, in 256ths")
field(ProtoField.uint64, "token", "Token", base.HEX)
field(ProtoField.uint16, "sequence", "First message's number")
field(ProtoField.uint8, "message", "Message", base.DEC, MESSAGES)
field(ProtoField.uint32, "games", "Games wanted")
field(ProtoField.string, "game", "Game")
field(ProtoField.string, "name", "Name")
field(ProtoField.uint8, "side", "Sender's side", base.DEC, SIDES)
field(ProtoField.uint32, "wins", "Wins")
field(ProtoField.uint32, "losses", "Losses")
field(ProtoField.uint32, "draws", "Draws")
field(ProtoField.uint16, "moves", "Moves made")
field(ProtoField.uint16, "move_number", "Move number")
field(ProtoField.string, "move", "Move")
field(ProtoField.uint32, "finished", "Games finished")
field(ProtoField.uint16, "undos", "Undos in this game")
field(ProtoField.uint16, "keep", "Moves to keep")
field(ProtoField.bool, "complaint", "Complaint")
field(ProtoField.bytes, "option", "Option")
field(ProtoField.bool, "continues", "The line continues")
field(ProtoField.uint32, "time_left", "Time left, in milliseconds")
field(ProtoField.string, "text", "Text")
field(ProtoField.uint32, "checksum", "CRC-32", base.HEX)
t3.fields = fields

local malformed = ProtoExpert.new(
    "t3peer.malformed", "Cut short or malformed", expert.group.MALFORMED, expert.severity.ERROR)
local corrupt = ProtoExpert.new(
    "t3peer.corrupt", "Wrong checksum", expert.group.CHECKSUM, expert.severity.ERROR)
t3.experts = { malformed, corrupt }

-- Wireshark before 4.4 has Lua 5.2, which has no bit operators.
local bits = bit32 or bit

local function crc32(range)
    local crc = 0xffffffff
    for _, byte in ipairs({ range:raw():byte(1, -1) }) do
        crc = bits.bxor(crc, byte)
        for _ = 1, 8 do
            crc = bits.bxor(bits.rshift(crc, 1), crc % 2 == 1 and 0xedb88320 or 0)
        end
    end
    return bits.bnot(crc) % 2 ^ 32
end

-- Takes fields off the front of a range. Reading past its end raises an error.
local Reader = {}
Reader.__index = Reader

local function reader(range, tree)
    return setmetatable({ range = range, tree = tree, at = 0 }, Reader)
end

function Reader:left()
    return self.range:len() - self.at
end

function Reader:take(length)
    assert(length > 0 and length <= self:left())
    self.at = self.at + length
    return self.range:range(self.at - length, length)
end

function Reader:add(name, length)
    local range = self:take(length)
    self.tree:add(fields[name], range)
    return range
end

-- Seven bits in each byte, low bits first. Returns the value and its range.
function Reader:varint()
    local start, value, scale = self.at, 0, 1
    repeat
        local byte = self:take(1):uint()
        value, scale = value + byte % 128 * scale, scale * 128
    until byte < 128
    return value, self.range:range(start, self.at - start)
end

function Reader:add_varint(name)
    local value, range = self:varint()
    self.tree:add(fields[name], range, UInt64.new(value % 2 ^ 32, math.floor(value / 2 ^ 32)))
    return string.format("%.0f", value)
end

function Reader:add_rest(name)
    local length = self:left()
    if length > 0 then self:add(name, length) end
    return length
end

function Reader:text(name, length)
    if length == 0 then return "" end
    local range = self:take(length)
    self.tree:add_packet_field(fields[name], range, ENC_UTF_8)
    return (range:raw():gsub("[^ -~]", "."))
end

function Reader:counted(name)
    return self:text(name, self:take(1):uint())
end

local function dissect_message(range, tree)
    local kind = range:range(0, 1):uint()
    local message = reader(range, tree:add(fields.message, range, kind))
    local name = MESSAGES[message:take(1):uint()] or "unknown"
    if name == "hello" then
        message:add("games", 4)
        message:counted("game")
        message:counted("name")
        if message:add("side", 1):uint() ~= 0 then
            for _, count in ipairs({ "wins", "losses", "draws" }) do message:add(count, 4) end
            message:add("moves", 2)
        end
        while message:left() >= 2 do
            message:add("option", 2 + range:range(message.at + 1, 1):uint())
        end
    elseif name == "history" then
        while message:left() > 0 do name = name .. " " .. message:counted("move") end
    elseif name == "move" then
        message:add("move_number", 2)
        name = name .. " " .. message:text("move", message:left())
    elseif name == "resign" or name == "draw" or name == "takeback" or name == "play on" then
        message:add("finished", 4)
        message:add("moves", 2)
        if message:left() > 0 then message:add("undos", 2) end
        if name == "takeback" then message:add("keep", 2) end
    elseif name == "undo" then
        message:add("keep", 2)
    elseif name == "accept" or name == "decline" or name == "agree" or name == "out of time" then
        message:add("finished", 4)
    elseif name == "time left" then
        message:add("time_left", 4)
    elseif name == "chat" then
        message:add("continues", 1)
        message:text("text", message:left())
    elseif name == "quit" then
        message:add("complaint", 1)
        message:text("text", message:left())
    end
    return name
end

-- Returns the lane's description, and whether it is latest-only.
local function add_lane(packet, lane, range)
    local channel, is_latest = math.floor(lane / 2), lane % 2 == 1
    packet.tree:add(fields.channel, range, channel)
    packet.tree:add(fields.latest, range, is_latest)
    return string.format(" channel %d%s", channel, is_latest and " latest" or ""), is_latest
end

local function dissect_stream(packet, kind)
    packet:add("loss", 1)
    packet:add("ack_delay", 1)
    packet:add("bitmap", 1)
    local summary = " largest #" .. packet:add_varint("largest")
    if kind == "sack" then
        if packet:left() == 0 then return summary end
        packet:add_varint("limit")
        for _ = 1, packet:take(1):uint() do
            summary = summary .. add_lane(packet, packet:varint())
            summary = summary .. " received " .. packet:add_varint("received")
        end
        packet:add_rest("bitmap")
    elseif kind == "repair" then
        packet:add("covers", packet:take(1):uint())
        summary = summary .. ", " .. packet:add_rest("sum") .. " bytes"
    elseif kind == "probe" then
        packet:add_rest("padding")
    else
        local value, range = packet:varint()
        local lane, is_latest = add_lane(packet, math.floor(value / 2), range)
        packet.tree:add(fields.repairable, range, value % 2 == 1)
        summary = summary .. lane .. " offset " .. packet:add_varint("offset")
        if is_latest then packet:add_varint("position") end
        summary = summary .. ", " .. packet:add_rest("segment") .. " bytes"
    end
    return summary
end

local function dissect_packet(packet)
    local flags = packet:add("first", 1)
    for _, name in ipairs({ "sealed", "prompt", "kind" }) do packet.tree:add(fields[name], flags) end
    local id = packet:add("id", 4):uint()
    local kind = assert(KINDS[flags:bitfield(4, 4)])
    local summary = kind .. " #" .. packet:add("number", 4):uint()
    if flags:bitfield(2, 1) == 1 then
        packet:add("ciphertext", packet:left())
        return summary .. " sealed"
    end
    if flags:bitfield(4, 4) >= 6 and kind ~= "reset" then
        return summary .. dissect_stream(packet, kind)
    end
    packet:add("echo", 2)
    summary = summary .. " ack " .. packet:add("ack", 2):uint()
    packet:add("loss", 1)
    if kind == "challenge" or kind == "response" then
        packet:add("token", 8)
    elseif kind == "data" then
        summary = summary .. " seq " .. packet:add("sequence", 2):uint()
        while packet:left() > 0 do
            local length = packet:take(2):uint()
            if length > 0 then
                summary = summary .. ", " .. dissect_message(packet:take(length), packet.tree)
            end
        end
    end
    return summary
end

local function dissect_sync(sync)
    assert(sync:take(2):raw() == "T3")
    local version = sync:add("version", 1):uint()
    local name = assert(SYNC_TYPES[sync:add("type", 1):uint()])
    if name == "refusal" then
        sync:add("echoed_nonce", 8)
        return "refusal: " .. assert(REASONS[sync:add("reason", 1):uint()])
    end
    sync:add("nonce", 8)
    if version ~= 1 then return name .. " of version " .. version end
    local summary = name .. " #" .. sync:add("number", 1):uint()
    if name == "sync-2" then
        sync:add("echoed_nonce", 8)
        if sync:take(1):uint() == 4 then sync:add("claim_ipv4", 4) else sync:add("claim_ipv6", 16) end
        sync:add("claim_port", 2)
    end
    while sync:left() > 0 do
        local code = sync:take(1)
        local extension = EXTENSIONS[code:uint()] or "extension"
        local length = sync:take(1):uint()
        if extension == "stream" then
            sync.tree:add(fields.stream, code)
            if length > 0 then sync:take(length) end
        elseif length > 0 then
            sync:add(extension, length)
        end
    end
    return summary
end

local function dissect(buffer, tree)
    local is_packet = buffer(0, 1):bitfield(0, 1) == 1
    local covered, verdict = buffer(), ""
    if not (is_packet and buffer(0, 1):bitfield(2, 1) == 1) then
        assert(buffer:len() > 4)
        covered = buffer(0, buffer:len() - 4)
        local item = tree:add(fields.checksum, buffer(covered:len()))
        if crc32(covered) ~= buffer(covered:len()):uint() then
            item:add_proto_expert_info(corrupt)
            verdict = " [wrong checksum]"
        end
    end
    return (is_packet and dissect_packet or dissect_sync)(reader(covered, tree)) .. verdict
end

function t3.dissector(buffer, pinfo, root)
    local tree = root:add(t3, buffer())
    local is_whole, summary = pcall(dissect, buffer, tree)
    if not is_whole then tree:add_proto_expert_info(malformed) end
    pinfo.cols.protocol = "T3"
    pinfo.cols.info = is_whole and summary or "malformed"
    return buffer:len()
end

-- On any other port, a sync marks its whole conversation as ours.
t3:register_heuristic("udp", function(buffer, pinfo, root)
    if buffer:len() < 17 or buffer(0, 3):raw() ~= "T3\1" then return false end
    pinfo.conversation = t3
    return t3.dissector(buffer, pinfo, root) > 0
end)

DissectorTable.get("udp.port"):add("4098-4099", t3)
