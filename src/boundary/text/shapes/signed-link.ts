/** Presigned URLs are not stripped. One is shared on purpose, opens one thing for a while, and needs all its parts. */
import type { Range } from "../lines.ts";
import type { Reader } from "../reader.ts";

const LONGEST_HEAD = 960;
const NEXT = String.raw`(?:[?&]|&amp;|\\u0026|%26|%3F)`;

/** The parameters that only a presigned URL has, at S3 and the stores that copy it. */
const SIGNER = new RegExp(
  `(?<=${NEXT}(?:x-(?:amz|goog|oss|obs|cos|tos)-(?:credential|security-token)|(?:AWS|OSS)?AccessKeyId|security-token|q-ak)(?:=|%3D))`,
  "iy",
);
const PARAMETER = new RegExp(String.raw`(?<=${NEXT}([\w.-]{1,64})=)`, "y");
/** A link's own token. A signature beside them doesn't make a password or an account's token a part of the link. */
const LINK_TOKEN = /^(?:token|jwt)$/i;
const BESIDE_SIGNATURE = /^(?:token|jwt|key|api_?key|auth(?:_?key)?|(?:[\w-]+[-_])?credential)$/i;
const SIGNATURE = new RegExp(`${NEXT}(?:[\\w-]{1,16}-)?(?:sig|signature|hmac|expires)=`, "i");
/** Supabase, GitHub and Firebase, and any link to a file that is downloaded. */
const TOKEN_LINK =
  /\/sign\/|githubusercontent\.com\/|codeload\.github\.com\/|[?&]alt=media|\.(?:pdf|png|jpe?g|gif|webp|svg|mp[34]|m3u8|wav|zip|gz|csv|docx|xlsx|pptx)\?/i;
const URL_BEFORE = new RegExp(String.raw`(?<=(:\\{0,8}/[^\s"'<>]{1,${LONGEST_HEAD}}))`, "y");
const URL_AFTER = /[^\s"'<>]{0,1024}/y;

/** Whether a value is a parameter that makes a presigned URL work. */
export function isInSignedLink(reader: Reader, { start, end }: Range): boolean {
  if (reader.follows(start, SIGNER)) return true;
  const parameter = reader.captured(start, PARAMETER);
  if (parameter === undefined || !BESIDE_SIGNATURE.test(parameter)) return false;
  const before = reader.captured(start, URL_BEFORE);
  if (before === undefined) return false;
  if (SIGNATURE.test(before) || (LINK_TOKEN.test(parameter) && TOKEN_LINK.test(before))) return true;
  return SIGNATURE.test(reader.text.slice(end, reader.skip(end, URL_AFTER)));
}
