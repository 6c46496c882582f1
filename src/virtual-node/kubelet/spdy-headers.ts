import { constants, createDeflate, createInflate, type Deflate, type Inflate } from "node:zlib";

/** Real blocks are under 100 bytes. The limit is needed because a small compressed block could inflate without end. */
const LARGEST_BLOCK = 64 * 1024;

const WORDS =
  `options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,
allow,authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,
content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,if-modified-since,
if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,proxy-authenticate,
proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,user-agent,vary,via,warning,
www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,keep-alive,origin`.split(/,\n?/);

const PHRASES = [
  "100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505",
  "203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized403 Forbidden",
  "404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable",
  "Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT",
  "chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,text/javascript,",
  "publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0.",
];

/** The constant that SPDY/3 primes zlib with. */
export const DICTIONARY: Buffer = Buffer.concat([...WORDS.map(withLength), Buffer.from(PHRASES.join(""))]);

export function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function withLength(text: string): Buffer {
  return Buffer.concat([uint32(Buffer.byteLength(text)), Buffer.from(text)]);
}

/** One connection's header blocks. All those of a direction share a zlib stream, so they must be handled in order. */
export class HeaderCodec {
  readonly #inflate = createInflate({ dictionary: DICTIONARY });
  readonly #deflate = createDeflate({ dictionary: DICTIONARY });

  encode(headers: Record<string, string>): Promise<Buffer> {
    const pairs = Object.entries(headers);
    return through(this.#deflate, Buffer.concat([uint32(pairs.length), ...pairs.flat().map(withLength)]));
  }

  async decode(compressed: Buffer): Promise<Map<string, string>> {
    const block = await through(this.#inflate, compressed);
    let at = 4;
    const next = (): string => {
      const start = at + 4;
      at = start + block.readUInt32BE(at);
      if (at > block.length) throw new RangeError("a header runs past the end of its block");
      return block.toString("utf8", start, at);
    };
    const headers = new Map<string, string>();
    for (let left = block.readUInt32BE(0); left > 0; left--) headers.set(next(), next());
    return headers;
  }

  close(): void {
    this.#inflate.close();
    this.#deflate.close();
  }
}

function through(zlib: Inflate | Deflate, input: Buffer): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  return new Promise<Buffer>((resolve, reject) => {
    zlib.removeAllListeners("data").removeAllListeners("error").on("error", reject);
    zlib.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > LARGEST_BLOCK) zlib.destroy(new RangeError("a block of headers is too large"));
      else chunks.push(chunk);
    });
    zlib.write(input);
    // The result is read one turn of the event loop later, by when the stream has emitted all that the flush made.
    zlib.flush(constants.Z_SYNC_FLUSH, () => setImmediate(() => resolve(Buffer.concat(chunks))));
  });
}
